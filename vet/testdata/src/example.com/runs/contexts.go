package runs

import (
	"context"
	"time"

	"example.com/bank"
	"github.com/dogen/dogen/runtime/flow"
)

var b bank.Bank

type orders struct {
	base  context.Context
	child *flow.Orchestrator[int, int]
}

func refundAnyway() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	b.Refund(ctx, 1)
}

func refund(ctx context.Context) error {
	if ctx == nil {
		ctx = context.TODO()
	}
	return b.Refund(ctx, 1)
}

//do:orchestrator
func (o orders) detached(ctx context.Context) {
	b.Refund(context.Background(), 1)       // want `^orchestrator detached calls bank.Bank.Refund on a context that is not the run's`
	defer refundAnyway()                    // want `\(through runs.refundAnyway\) on a context that is not`
	refund(o.base)                          // want `not the run's`
	flow.Sleep(context.TODO(), time.Second) // want `calls flow.Sleep on a context`

	refund(context.WithoutCancel(ctx))
	flow.Step(ctx, "", func(context.Context) (int, error) { refundAnyway(); return 0, nil })
}

//do:orchestrator
func outer(ctx context.Context, amounts []int) {
	flow.Step(ctx, "", func(context.Context) (int, error) { return 0, refund(ctx) }) // want `inside a step or a branch, on a context from outside it`
	var branches []func(context.Context) (int, error)
	for _, amount := range amounts {
		branches = append(branches, func(own context.Context) (int, error) {
			flow.Sleep(ctx, time.Second) // want `calls flow.Sleep inside a step or a branch`
			flow.All(own, func(context.Context) (int, error) {
				return 0, b.Refund(own, amount) // want `from outside it`
			}, func(inner context.Context) (int, error) {
				return 0, refund(inner)
			})
			return 0, b.Refund(own, amount)
		})
	}
	flow.All(ctx, branches...)
}

func ended(ctx context.Context) bool { return ctx.Err() != nil }

//do:orchestrator
func deadlines(ctx context.Context) {
	wait, cancel := context.WithDeadline(ctx, flow.Now(ctx).Add(time.Hour))
	defer cancel()
	wait.Err()          // want `^orchestrator deadlines asks whether a deadline has passed \(context.Err\)`
	wait.Done()         // want `\(context.Done\)`
	context.Cause(wait) // want `deadline`
	ended(wait)         // want `through runs.ended`

	ended(ctx)
	flow.Sleep(wait, time.Minute)
	flow.Step(wait, "", func(ctx context.Context) (bool, error) { return ended(ctx), nil })
}

//do:orchestrator
func (o orders) children(ctx context.Context) {
	o.child.Start(ctx, "", 1) // want `manages a run, which its history does not record \(flow.Orchestrator.Start\); do it inside flow.Step`
	o.child.Await(ctx, "")    // want `Await`
	flow.Step(ctx, "", func(ctx context.Context) (int, error) { return o.child.Await(ctx, "") })
}

func poll(ctx context.Context) {
	for {
		if _, err := b.Balance(ctx, "ann"); err == nil {
			return
		}
		flow.Sleep(ctx, time.Minute)
	}
}

//do:orchestrator
func loops(ctx context.Context) {
	poll(ctx)
	for range 3 {
		if _, err := b.Balance(ctx, "ann"); err == nil {
			break
		}
	}
	for b.Refund(ctx, 1) != nil { // want `each turn has a new key and may run it again`
	}
	flow.Step(ctx, "", func(ctx context.Context) (int, error) {
		for {
			if n, err := b.Balance(ctx, "ann"); err == nil { // want `retries bank.Bank.Balance`
				return n, nil
			}
		}
	})
}
