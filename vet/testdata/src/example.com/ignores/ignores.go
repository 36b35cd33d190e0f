package ignores

import (
	"context"
	"time"

	"example.com/bank"
)

func silenced(ctx context.Context, b bank.Bank) {
	for b.Charge(ctx, 1) != nil { //do:ignore the bank drops duplicates
	}
	//do:ignore the bank drops duplicates,
	// as its contract says.
	for b.Charge(ctx, 1) != nil {
	}
	for { //do:ignore the loop is the place that comes to mind
		if b.Charge(ctx, 1) == nil {
			break
		}
	}
}

//do:orchestrator
func oneLineOnly() {
	time.Now() //do:ignore it is only logged
	time.Now() // want `reads the clock`

	//do:ignore stale // want `this //do:ignore silences nothing`
	time.Unix(0, 0)

	time.Now() /* want `reads the clock` `needs a reason` */ //do:ignore
}

// do:orchestrator // want `this is not a directive`
func misspelled() { time.Now() }

// Those on declarations may be meant for dogen breaking.
//
//do:ignore a member is gone
type order struct {
	Cents int //do:ignore it was renamed
}

//do:ignore nothing reads this // want `this //do:ignore silences nothing`
func plain() {}
