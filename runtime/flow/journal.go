package flow

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"
)

// errNotOwner means that the run is no longer this execution's: it was stopped,
// deleted or taken over.
var errNotOwner = errors.New("the run has changed hands")

// A journal appends records to a run's history. The backend numbers records in the
// order in which they come, and concurrent branches cannot repeat that order. So
// each record names the path of its step, and an execution reads the whole history
// before it starts.
//
// The backend refuses a write from any execution but the run's latest. A step is
// recorded as opened before it is tried, so an earlier execution cannot try it
// either.
type journal struct {
	mu       sync.Mutex
	workflow workflow
	count    int   // of the records that have been read or written
	err      error // once set, nothing more is written: it would leave a gap
}

// begin reads the history, and appends the record that this execution has begun.
func (j *journal) begin(ctx context.Context, process string) (*history, error) {
	h := newHistory()
	var unreadable error
	for ctx.Err() == nil {
		began := record{Kind: kindBegan, At: time.Now(), Process: process}
		if h.seed == "" {
			began.Seed = rand.Text()
		}
		text, written, err := j.readOrAppend(began)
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
	text, written, err := j.readOrAppend(r)
	if err == nil && !written {
		err = errNotOwner // another execution has written here
	}
	if j.err = err; err != nil {
		return r, err
	}
	return decodeRecord(text)
}

// readOrAppend returns the next record of the history, which is r if there was none.
func (j *journal) readOrAppend(r record) (text string, written bool, err error) {
	offered, err := r.encode()
	if err != nil {
		return "", false, fmt.Errorf("the history cannot be written: %w", err)
	}
	text, written, err = j.workflow.readOrAppend(offered)
	j.count++
	if err != nil && !errors.Is(err, errNotOwner) {
		err = fmt.Errorf("the history cannot be written: %w", err)
	}
	return text, written, err
}

func (j *journal) length() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.count
}

// close keeps code that outlives its execution from writing.
func (j *journal) close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.err = errNotOwner
}
