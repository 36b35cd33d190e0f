package outboxtest

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
	"github.com/dogen/dogen/runtime/ledger"
)

var kills = flag.Int("kills", 6, "how many times TestUnderKills kills the process, on each store")

const childVariable = "OUTBOX_TEST_CHILD"

// No table has a key, so whatever happens twice shows. An account's row in due says
// when its alarm should fire.
var tables = []string{
	`CREATE TABLE transfers (id TEXT)`,
	`CREATE TABLE receipts (id TEXT)`,
	`CREATE TABLE due (account TEXT, at BIGINT)`,
	`CREATE TABLE alarms (account TEXT, verdict TEXT)`,
}

func write(ctx context.Context, statement string, args ...any) error {
	_, err := ledger.Tx(ctx).ExecContext(ctx, statement, args...)
	return err
}

// A bank is a site whose transfers each set off a receipt, and replace an alarm.
type bank struct {
	*site
	receipts *flow.Orchestrator[string, string]
}

func launchBank(s *site) (bank, error) {
	// The number is the same in every process, and a step's key is its own.
	mail := s.keep(func(ctx context.Context) error { return write(ctx, `INSERT INTO receipts VALUES ($1)`, do.Key(ctx)) })
	b := bank{s, flow.Register(s.engine, "receipt", func(ctx context.Context, id string) (string, error) {
		return "", s.accounts.GetByName("mailer").Do(do.WithKey(ctx, id), mail)
	})}
	s.onAlarm = func(ctx context.Context, name string) error {
		return errors.Join(
			write(ctx, `INSERT INTO alarms SELECT $1, CASE WHEN max(at) <= $2 THEN 'due' ELSE 'wrong' END FROM due WHERE account = $1`, name, time.Now().UnixMilli()),
			write(ctx, `DELETE FROM due WHERE account = $1`, name))
	}
	return b, s.engine.Launch()
}

// transfer is rolled back one time in three. It prints a line before it ends, so that
// a kill can come between its writes and their commit.
func (b bank) transfer(ctx context.Context) {
	id, name := rand.Text(), fmt.Sprint("account ", mathrand.N(12))
	_ = b.in(ctx, name, func(ctx context.Context) error {
		at := time.Now().Add(mathrand.N(time.Second) - time.Second/2)
		err := errors.Join(
			write(ctx, `INSERT INTO transfers VALUES ($1)`, id), b.receipts.StartTx(ctx, id, id),
			write(ctx, `DELETE FROM due WHERE account = $1`, name),
			write(ctx, `INSERT INTO due VALUES ($1, $2)`, name, at.UnixMilli()), flow.SetAlarm(ctx, at))
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			return err
		}
		if fmt.Println("inside"); mathrand.N(3) == 0 {
			return ErrDeclined
		}
		return nil
	})
}

// child makes transfers until it is killed, or the test is gone.
func child(where string) {
	s, err := openSite(context.Background(), where)
	if err != nil {
		log.Fatal(err)
	}
	b, err := launchBank(s)
	if err != nil {
		log.Fatal(err)
	}
	for range 2 {
		go func() {
			for {
				b.transfer(context.Background())
				time.Sleep(mathrand.N(100 * time.Millisecond))
			}
		}()
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(1)
}

// killChild starts a child, and kills it a pause after its nth transfer has written.
func killChild(t *testing.T, where string, n int, pause time.Duration) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, self)
	cmd.Env = append(os.Environ(), childVariable+"="+where)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	_, err = cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	for lines := bufio.NewScanner(stdout); n > 0 && lines.Scan(); {
		n--
	}
	time.Sleep(pause)
	cancel()
	if _ = cmd.Wait(); n > 0 || stderr.Len() > 0 {
		t.Fatalf("the child failed, %d transfers before its kill:\n%s", n, &stderr)
	}
}

func TestUnderKills(t *testing.T) {
	onBothStores(t, func(t *testing.T, _ context.Context, where string) {
		s := newSite(t, where)
		for _, table := range tables {
			_, err := s.store.DB().Exec(table)
			must(t, err)
		}
		random := mathrand.New(mathrand.NewPCG(1, 2))
		for i := range *kills {
			killChild(t, where, 1+random.IntN(60), time.Duration(i%2*random.IntN(20))*time.Millisecond)
		}
		_, err := launchBank(s)
		must(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
		defer cancel()
		s.awaitIdle(t, ctx)

		count := func(from string) (n int) {
			must(t, s.store.DB().QueryRow(`SELECT count(*) FROM `+from).Scan(&n))
			return n
		}
		for what, from := range map[string]string{
			"transfers without exactly one receipt":  `transfers WHERE (SELECT count(*) FROM receipts WHERE receipts.id = transfers.id) <> 1`,
			"receipts without a transfer":            `receipts WHERE id NOT IN (SELECT id FROM transfers)`,
			"alarms that were replaced, or repeated": `alarms WHERE verdict = 'wrong'`,
			"alarms that were set, and did not fire": `due`,
		} {
			if n := count(from); n != 0 {
				t.Errorf("%d %s", n, what)
			}
		}
		transfers, alarms, runs := count(`transfers`), count(`alarms`), len(s.runs(t, flow.Filter{Orchestrator: "receipt"}))
		if transfers == 0 || alarms == 0 || alarms == transfers || runs != transfers {
			t.Errorf("want a run for each transfer, and some alarms replaced")
		}
		t.Logf("%d kills: %d transfers committed, %d runs, %d alarms fired, %d replaced", *kills, transfers, runs, alarms, transfers-alarms)
	})
}
