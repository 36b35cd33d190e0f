package flow_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/dogen/dogen/runtime/flow"
)

func TestFirstTakesOverdueEventsInTheirOrder(t *testing.T) {
	t.Parallel()
	type branch = func(context.Context) (string, error)
	sleep := func(d time.Duration) branch {
		return func(ctx context.Context) (string, error) { return "", flow.Sleep(ctx, d) }
	}
	// The slowest goroutine has the earliest event.
	slowly := func(fn branch) branch {
		return func(ctx context.Context) (string, error) {
			time.Sleep(50 * time.Millisecond)
			return fn(ctx)
		}
	}
	for name, test := range map[string]struct {
		branches []branch
		want     string
	}{
		"timers":               {[]branch{sleep(-time.Second), slowly(sleep(-time.Hour)), sleep(-time.Minute)}, "1 "},
		"a signal in time":     {[]branch{sleep(0), slowly(waitFor("word"))}, "1 yes"},
		"a signal too late":    {[]branch{waitFor("word"), slowly(sleep(-time.Hour))}, "1 "},
		"an event yet to come": {[]branch{slowly(sleep(time.Hour)), slowly(waitFor("never")), sleep(0)}, "2 "},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			fn := func(ctx context.Context, _ string) (string, error) {
				r.pause(ctx)
				winner, word, err := flow.First(ctx, test.branches...)
				return fmt.Sprint(winner, " ", word), err
			}
			r.interrupt(fn)
			must(t, r.open().Signal(r.ctx, "run", "word", "yes"))
			r.deploy(fn)
			r.wantResult(test.want)
		})
	}
}
