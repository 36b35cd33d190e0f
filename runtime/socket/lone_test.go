package socket_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/socket"
)

func TestAQuickMethodThatTurnsSlowDelaysOthersOnce(t *testing.T) {
	test(t, func(r *rig) {
		c := r.start()
		r.impl.Do = func(_ context.Context, n int) (int, error) {
			time.Sleep(time.Duration(n) * time.Second)
			return n, nil
		}
		r.ok(sendertest.Err(c.Once(r.Context(), 0)))
		for _, limit := range []time.Duration{time.Millisecond, 0} {
			slow, began := begin(r.Context(), c.Once), time.Now()
			r.ok(sendertest.Err(c.Again(r.Context(), 0)))
			if waited := time.Since(began); waited > limit {
				r.Errorf("the other call waited %v, want at most %v", waited, limit)
			}
			r.ok(<-slow)
		}
		r.want("dials", r.dialed(), 1)
	})
}

func TestAQuickMethodThatEndsItsGoroutineLeavesAReader(t *testing.T) {
	test(t, func(r *rig) {
		c := r.start(do.MaxRetries(0))
		r.impl.Do = func(_ context.Context, n int) (int, error) {
			if n == 1 {
				runtime.Goexit()
			}
			return n, nil
		}
		r.ok(sendertest.Err(c.Once(r.Context(), 0)))
		sendertest.WantClass(t, sendertest.Err(c.Once(r.Context(), 1)), do.ErrOutcomeUnknown)
		r.ok(sendertest.Err(c.Once(r.Context(), 0)))
		r.want("dials", r.dialed(), 1)
	})
}

// Only over TCP does a caller read its own reply, and only soon after another call.
// So each round makes a few calls and then one that the server holds.
func TestALoneCallerSharesTheConnectionAndCanLeave(t *testing.T) {
	for name, start := range map[string]func(*httptest.Server){"TCP": (*httptest.Server).Start, "TLS": (*httptest.Server).StartTLS} {
		t.Run(name, func(t *testing.T) {
			const held = -1
			arrived := make(chan struct{})
			server := httptest.NewUnstartedServer(socket.NewHandler(dispatcher(&probe.Impl{Do: func(ctx context.Context, n int) (int, error) {
				if n == held {
					arrived <- struct{}{}
					<-ctx.Done()
				}
				return n, nil
			}})))
			start(server)
			t.Cleanup(server.Close)
			var dials atomic.Int64
			c := client(t, socket.Dialer{HTTPClient: server.Client(), Headers: func(context.Context, http.Header) error {
				dials.Add(1)
				return nil
			}}.NewTransport(server.URL))
			call := func(n int) {
				if got, err := c.Again(t.Context(), n); got != n || err != nil {
					t.Errorf("got %d, %v; want %d", got, err, n)
				}
			}
			for round := range 40 {
				for n := range 5 {
					call(n)
				}
				// A reply may be larger than what a caller can peek at.
				if _, padding, err := c.Echo(t.Context(), probe.Values{}, 2000*round); len(padding) != 2000*round || err != nil {
					t.Errorf("got %d bytes, %v", len(padding), err)
				}
				call(round)
				ctx, leave := context.WithCancel(t.Context())
				var other sync.WaitGroup
				other.Go(func() {
					if <-arrived; round%2 == 0 {
						call(round)
					}
					leave()
				})
				if _, err := c.Again(ctx, held); !errors.Is(err, context.Canceled) {
					t.Errorf("the caller left with %v", err)
				}
				other.Wait()
			}
			if dials.Load() != 1 {
				t.Errorf("it took %d connections, want 1", dials.Load())
			}
		})
	}
}
