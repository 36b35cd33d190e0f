package main

import (
	"errors"
	"net/http/httptest"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"

	"github.com/dogen/dogen/internal/testkit/testserver"
)

// asProgram, set in the environment, makes the test binary run main.
const asProgram = "PAYMENTS_AS_PROGRAM"

// spawn runs the program in a process of its own, until it is killed or the test ends.
func spawn(t *testing.T, args ...string) (kill func()) {
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), asProgram+"=1"), t.Output()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	kill = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	t.Cleanup(kill)
	return kill
}

// wantCharges checks the bank's own record of what it asked the processor for.
func wantCharges(t *testing.T, db database, approved, declined int) {
	t.Helper()
	s, _, err := db.open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	var yes, no int
	err = s.DB().QueryRow(`SELECT count(*) FILTER (WHERE approved), count(*) FILTER (WHERE NOT approved) FROM charges`).Scan(&yes, &no)
	if yes != approved || no != declined || err != nil {
		t.Errorf("%d approved and %d declined charges are on record (error: %v), want %d and %d", yes, no, err, approved, declined)
	}
}

func TestAServerKilledInMidChargeChargesOnce(t *testing.T) {
	onBothStores(t, func(t *testing.T, db database) {
		var charges atomic.Int64
		charged, killed := make(chan struct{}), make(chan struct{})
		processor := httptest.NewServer(mockProcessor(func(charge) {
			if charges.Add(1) == 1 {
				close(charged)
				<-killed // the money is taken, and the server never hears of it
			}
		}))
		defer processor.Close()
		addr := testserver.FreeAddr(t)
		args := []string{"-addr", addr, "-db", db.path, "-postgres", db.dsn, "-processor", processor.URL}
		kill := spawn(t, args...)
		awaitServer(t, "http://"+addr)

		ann, payment := client(t, "http://"+addr, "ann-demo"), Payment{ID: "top-up", Card: "visa", Cents: 500}
		first := make(chan error, 1)
		go func() {
			_, err := ann.Deposit(t.Context(), payment)
			first <- err
		}()
		select {
		case <-charged:
		case err := <-first:
			t.Fatalf("the call ended before the charge: %v", err)
		}
		kill()
		close(killed)
		wantCharges(t, db, 0, 0)
		spawn(t, args...)
		awaitServer(t, "http://"+addr)
		t.Log("the first call ended with", <-first) // nil, unless the restart outlasted its retries

		if receipt, err := ann.Deposit(t.Context(), payment); receipt.Balance != 10500 || err != nil {
			t.Errorf("the deposit gave %+v, %v; want a balance of 10500", receipt, err)
		}
		if n := charges.Load(); n != 1 {
			t.Errorf("the card was charged %d times", n)
		}
		wantCharges(t, db, 1, 0)
		wantBalances(t, "http://"+addr, 10500, 10000)
	})
}

// awaitServer waits until a server answers.
func awaitServer(t *testing.T, url string) {
	t.Helper()
	var err error
	for range 20 { //do:ignore a process may take longer to start than one call waits
		if _, err = client(t, url, "ann-demo").Balance(t.Context()); err == nil {
			return
		}
	}
	t.Fatal(err)
}

func TestADeclinedCardIsOnRecordOnce(t *testing.T) {
	onBothStores(t, func(t *testing.T, db database) {
		url, _ := start(t, db)
		for _, c := range []struct {
			payment Payment
			want    error
		}{
			{Payment{"1", "declined", 500}, ErrCardDeclined},
			{Payment{"1", "declined", 500}, ErrCardDeclined},
			{Payment{"2", "visa", 0}, ErrBadDeposit},
			{Payment{"3", "visa", 7}, nil},
		} {
			if _, err := client(t, url, "ann-demo").Deposit(t.Context(), c.payment); !errors.Is(err, c.want) {
				t.Errorf("%v: got %v, want %v", c.payment, err, c.want)
			}
		}
		wantCharges(t, db, 1, 1)
		wantBalances(t, url, 10007, 10000)
	})
}
