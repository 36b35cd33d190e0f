package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
)

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	goleak.VerifyTestMain(testserver.Run(m))
}

func onBothStores(t *testing.T, test func(*testing.T, database)) {
	t.Run("sqlite", func(t *testing.T) { test(t, database{path: filepath.Join(t.TempDir(), "payments.db")}) })
	t.Run("postgres", func(t *testing.T) { test(t, database{dsn: testserver.SharedPostgres(t).NewDatabase(t)}) })
}

// start serves until stop is called, or the test ends.
func start(t *testing.T, db database) (url string, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var served sync.WaitGroup
	served.Go(func() {
		if err := serve(ctx, listener, db, ""); err != nil {
			t.Error(err)
		}
	})
	stop = func() { cancel(); served.Wait() }
	t.Cleanup(stop)
	return "http://" + listener.Addr().String(), stop
}

func client(t *testing.T, url, token string) Payments {
	transport := do.HTTP(url, do.WithHeaders(func(_ context.Context, h http.Header) error {
		h.Set("Authorization", "Bearer "+token)
		return nil
	}))
	t.Cleanup(func() { transport.Close() })
	return NewPaymentsClient(transport)
}

func wantBalances(t *testing.T, url string, ann, bob int64) {
	t.Helper()
	for name, want := range map[string]int64{"ann": ann, "bob": bob} {
		if got, err := client(t, url, name+"-demo").Balance(t.Context()); got != want || err != nil {
			t.Errorf("%s has %d, %v; want %d", name, got, err, want)
		}
	}
}

func TestTheDocumentedRequestMovesMoneyOnceAcrossARestart(t *testing.T) {
	onBothStores(t, func(t *testing.T, db database) {
		for _, replayed := range []string{"", "true"} {
			url, stop := start(t, db)
			request, _ := http.NewRequest(http.MethodPost, url+"/payments.Payments/Transfer", strings.NewReader(`{"order":{"id":"rent","to":"bob","cents":2500}}`))
			request.Header, request.Close = http.Header{"Authorization": {"Bearer ann-demo"}, "Content-Type": {"application/json"}}, true
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			body, _ := io.ReadAll(response.Body)
			response.Body.Close()
			if got := response.Header.Get("Idempotent-Replayed"); string(body) != `{"result":{"balance":7500}}` || got != replayed {
				t.Errorf("got %s, replayed %q; want a balance of 7500, replayed %q", body, got, replayed)
			}
			wantBalances(t, url, 7500, 12500)
			stop()
		}
	})
}

func TestRefusalsMoveNothing(t *testing.T) {
	onBothStores(t, func(t *testing.T, db database) {
		url, _ := start(t, db)
		for _, c := range []struct {
			token string
			order Order
			want  error
		}{
			{"ann-demo", Order{"1", "bob", 10001}, ErrInsufficientFunds},
			{"bob-demo", Order{"1", "ann", 10001}, ErrInsufficientFunds}, // after ann was credited
			{"ann-demo", Order{"1", "bob", 1}, do.ErrKeyReused},
			{"ann-demo", Order{"2", "cy", 1}, ErrNoSuchAccount}, // after ann was debited
			{"ann-demo", Order{"3", "bob", -1}, ErrBadTransfer},
			{"ann-demo", Order{"4", "bob", 1 << 62}, ErrBadTransfer},
			{"ann-demo", Order{"5", "ann", 1}, ErrBadTransfer},
			{"ann-demo", Order{"", "bob", 1}, do.ErrNotRun},
			{"ann", Order{"6", "bob", 1}, do.ErrNotRun},
			{"", Order{"6", "bob", 1}, do.ErrNotRun},
		} {
			if _, err := client(t, url, c.token).Transfer(t.Context(), c.order); !errors.Is(err, c.want) {
				t.Errorf("%v with the token %q: got %v, want %v", c.order, c.token, err, c.want)
			}
		}
		wantBalances(t, url, 10000, 10000)
	})
}

// Both callers use the same IDs, and send each order to both replicas.
func TestOppositeTransfersOnTwoReplicas(t *testing.T) {
	onBothStores(t, func(t *testing.T, db database) {
		first, _ := start(t, db)
		second, _ := start(t, db)
		var sent sync.WaitGroup
		for _, url := range []string{first, second} {
			for token, order := range map[string]Order{"ann-demo": {To: "bob", Cents: 100}, "bob-demo": {To: "ann", Cents: 1}} {
				c := client(t, url, token)
				sent.Go(func() {
					for i := range 20 {
						order.ID = fmt.Sprint(i)
						if _, err := c.Transfer(t.Context(), order); err != nil {
							t.Error(err)
						}
					}
				})
			}
		}
		sent.Wait()
		wantBalances(t, first, 10000-20*99, 10000+20*99)
	})
}
