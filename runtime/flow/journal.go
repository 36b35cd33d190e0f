package flow

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

// errLost means that the run is no longer this execution's: it was stopped,
// deleted or taken over.
var errLost = errors.New("the run has changed hands")

// A journal appends to a run's history. Each record is one DBOS step. DBOS
// numbers those as they come, which concurrent branches could not repeat, so a
// record names its own place and the whole history is read first.
//
// DBOS refuses a write from any execution but the run's latest. Since a step is
// opened before it is tried, that also keeps an earlier execution from trying it.
type journal struct {
	mu       sync.Mutex
	workflow dbos.Context
	err      error // once set, nothing more is written: it would leave a gap
}

// begin reads the history, and ends it with the record of this execution.
func (j *journal) begin(ctx context.Context, process string) (*history, error) {
	h := newHistory()
	var unreadable error
	for ctx.Err() == nil {
		began := record{Kind: kindBegan, At: time.Now(), Process: process}
		if h.seed == "" {
			began.Seed = rand.Text()
		}
		text, written, err := j.exchange(began)
		if err != nil {
			j.err = err
			return nil, err
		}
		// An unreadable history is passed through too, so that the stop can be written.
		if r, err := decodeRecord(text); unreadable == nil {
			if unreadable = err; err == nil {
				unreadable = h.add(r)
			}
		}
		if written {
			return h, unreadable
		}
	}
	return nil, context.Cause(ctx)
}

// write appends r, and returns it as a later execution will read it.
func (j *journal) write(r record) (record, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err != nil {
		return r, j.err
	}
	r.At = time.Now()
	text, written, err := j.exchange(r)
	if err == nil && !written {
		err = errLost // another execution has written here
	}
	if j.err = err; err != nil {
		return r, err
	}
	return decodeRecord(text)
}

// exchange returns the next record of the history, which is r if there was none.
func (j *journal) exchange(r record) (text string, written bool, err error) {
	offered, err := r.encode()
	if err != nil {
		return "", false, fmt.Errorf("the history cannot be written: %w", err)
	}
	text, err = dbos.RunAsStep(j.workflow, func(context.Context) (string, error) {
		written = true
		return offered, nil
	}, dbos.WithStepName("record"))
	switch {
	case err == nil:
		return text, written, nil
	case errors.Is(err, dbos.ErrConflictingWorkflowID), errors.Is(err, dbos.ErrWorkflowCancelled), errors.Is(err, dbos.ErrNonExistentWorkflow):
		return "", false, errLost
	}
	return "", false, fmt.Errorf("the history cannot be written: %w", err)
}

// close keeps code that outlives its execution from writing.
func (j *journal) close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.err = errLost
}
