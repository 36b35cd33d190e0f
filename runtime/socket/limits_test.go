package socket_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/socket"
)

func TestACallPastTheBytesInFlightSparesItsConnection(t *testing.T) {
	test(t, func(r *rig) {
		// The guard keeps each call in flight for a second.
		r.serve(socket.NewHandler(dispatcher(r.impl, do.MaxInFlightBytes(100<<10), do.WithGuard(func(context.Context, do.Request) error {
			time.Sleep(time.Second)
			return nil
		}))))
		c := r.client()
		large := func(ctx context.Context, _ int) (int, error) {
			_, _, err := c.Echo(ctx, probe.Values{Text: strings.Repeat("x", 80<<10)}, 0)
			return 0, err
		}
		for range 2 {
			first := begin(r.Context(), large)
			sendertest.WantClass(r, <-begin(r.Context(), large), do.ErrNotRun, do.ErrOverloaded)
			time.Sleep(time.Millisecond)
			small := begin(r.Context(), c.Once)
			r.ok(<-first)
			r.ok(<-small)
			synctest.Wait()
		}
		r.want("dials", r.dialed(), 1)
	})
}

func TestShutdownServesOnDuringTheDelay(t *testing.T) {
	test(t, func(r *rig) {
		d := dispatcher(r.impl, do.ShutdownDelay(time.Minute))
		h, done := socket.NewHandler(d), make(chan error)
		r.serve(h)
		go func() { done <- h.Shutdown(r.Context()) }()
		time.Sleep(59 * time.Second)
		if d.Ready() {
			r.Error("still ready")
		}
		r.ok(<-begin(r.Context(), r.client(do.MaxRetries(0)).Once))
		r.ok(<-done)
	})
}
