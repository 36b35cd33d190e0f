package do_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

type slowCounter struct{ probe.Counter }

func (slowCounter) Bump(context.Context) (int, error) {
	time.Sleep(2 * time.Second)
	return 1, nil
}

func TestTheDuplicateOfAnObjectsSlowCall(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		store, keyed := ledger.NewMemory(), do.WithKey(t.Context(), "k")
		owner, opens := probe.NewCounterObjects(func(context.Context, string) (probe.Counter, error) { return slowCounter{}, nil }, store, quiet), 0
		other := probe.NewCounterObjects(func(context.Context, string) (probe.Counter, error) {
			if opens++; opens > 1 {
				return nil, errBroken
			}
			return slowCounter{}, nil
		}, store, do.ObjectMaxAge(100*time.Millisecond), quiet)
		go func() {
			sendertest.Want(t, 1)(probe.NewCounterNamespace(do.InProcess(owner)).GetByName("a").Bump(keyed))
		}()
		synctest.Wait()

		began := time.Now()
		owner.Serve(t.Context(), &do.Attempt{
			CallInfo: do.CallInfo{Service: "probe.Counter", Method: "Bump", Object: "a"},
			Key:      "k", Chosen: true, Stamp: began, Deadline: 100 * time.Millisecond, Body: []byte("{}"),
		})
		equal(t, "it keeps to its deadline", time.Since(began) < time.Second, true)
		_, err := probe.NewCounterNamespace(do.InProcess(other), do.MaxRetries(0)).GetByName("a").Bump(keyed)
		sendertest.WantClass(t, err, do.ErrOutcomeUnknown) // although its own object failed to open
		time.Sleep(2 * time.Second)
	})
}
