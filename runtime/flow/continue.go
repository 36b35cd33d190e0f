package flow

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
)

// compactAfter is how many records a run gathers before those of its earlier rounds are
// deleted. To delete them at every round would cost each a trip through the queue.
const compactAfter = 500

// ContinueAsNew returns the error with which an orchestrator starts over, with new input
// and an empty history:
//
//	return 0, flow.ContinueAsNew(total + 1)
//
// It remains the same run, so its id, its unread signals and a cancellation carry over,
// and [Orchestrator.Await] returns what the last round returns. Its steps get new keys.
// Input that does not fit the orchestrator stops the run.
func ContinueAsNew[I any](input I) error {
	c := new(continuation)
	c.input, c.err = encodeValue(input)
	return c
}

type continuation struct {
	input json.RawMessage
	err   error
}

func (*continuation) Error() string {
	return "flow: continue as new (which only an orchestrator can return)"
}

// record returns the record that begins the next round.
func (c *continuation) record(fits func([]byte) error) (record, error) {
	err := c.err
	if err == nil {
		err = fits(c.input)
	}
	if err != nil {
		return record{}, fmt.Errorf("the input given to flow.ContinueAsNew does not fit the orchestrator: %w", err)
	}
	return record{Kind: kindContinued, Seed: rand.Text(), Value: c.input}, nil
}

// startOver records that the next round begins. It returns errNotOwner if that round is
// left to another execution.
func (r *execution) startOver(next record) error {
	next, err := r.journal.write(next)
	if err != nil {
		return err
	}
	position := r.journal.length() - 1
	if position < compactAfter {
		return r.history.add(next)
	}
	return cmp.Or(r.persist("dropping earlier rounds", func() error {
		return r.engine.backend.compact(r.ctx, r.ownership, position, r.inbox.readIDs())
	}), errNotOwner)
}
