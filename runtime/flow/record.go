package flow

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/codec"
)

// format is the version of the records that this code writes. Every later release
// has to read them, and to derive the same keys and ids from them.
const format = 1

// maxValueBytes limits an input, and the result of a run or of a [Step].
const maxValueBytes = 64 << 20

// A record is one line of a history, which only ever grows. A call that found its
// server down, and then lost its process in mid-flight, leaves:
//
//	began      the first execution, with the run's seed
//	opened     step 1 may be sent from now on
//	postponed  it was not: there was no connection
//	opened     step 1 may be sent from now on
//	began      the second execution, which has step 1 in doubt since the line above
//	opened     step 1 once more
//	done       its outcome
type record struct {
	Format int       `json:"format"`
	Kind   kind      `json:"kind"`
	At     time.Time `json:"at"`

	Seed    string `json:"seed,omitzero"`
	Process string `json:"process,omitzero"`

	Step string    `json:"step,omitzero"`
	Name string    `json:"name,omitzero"`
	Args string    `json:"args,omitzero"` // a hash
	Key  string    `json:"key,omitzero"`
	Wake time.Time `json:"wake,omitzero"`

	Branch int `json:"branch,omitzero"` // of a fork, from 1: it starts now, having waited for the limit
	Winner int `json:"winner,omitzero"` // of a [First], from 1

	Parent    string   `json:"parent,omitzero"`    // in a child's input, with the Key of the parent's step
	Message   string   `json:"message,omitzero"`   // the one that the step read, or found unfit
	Unread    []string `json:"unread,omitzero"`    // messages that the losers of a [First] gave back
	Cancelled bool     `json:"cancelled,omitzero"` // the branch's context is cancelled after this step

	Doubt bool            `json:"doubt,omitzero"`
	Value json.RawMessage `json:"value,omitzero"` // as in a reply: {"result":…}
	Error *storedError    `json:"error,omitzero"`
}

type kind string

const (
	kindInput     kind = "input"     // kept apart from the history, as is the run's own done
	kindBegan     kind = "began"     // an execution
	kindOpened    kind = "opened"    // written before each try of a step
	kindPostponed kind = "postponed" // a try that gave no outcome
	kindDone      kind = "done"      // an outcome
	kindChanged   kind = "changed"   // Changed said yes, just before Step
	kindStopped   kind = "stopped"
	kindContinued kind = "continued" // a new round, with its seed and input; earlier steps no longer count

	// Only a [message] has these. That of a child's end is a done.
	kindSignal kind = "signal"
	kindCancel kind = "cancel"
)

func (r record) encode() (string, error) {
	r.Format, r.At = format, r.At.UTC()
	text, err := wire.Marshal(r)
	return string(text), err
}

func decodeRecord(text string) (r record, err error) {
	err = json.Unmarshal([]byte(text), &r)
	switch {
	case r.Format > format:
		return r, fmt.Errorf("the history has format %d, and this release of dogen reads up to %d", r.Format, format)
	case err != nil:
		return r, fmt.Errorf("the history is damaged: %w", err)
	}
	return r, nil
}

func encodeValue[T any](value T) (json.RawMessage, error) {
	return encodeUpTo(maxValueBytes, &value)
}

func encodeUpTo(limit int, pointer any) (json.RawMessage, error) {
	text, err := codec.EncodeResults([]any{pointer})
	if len(text) > limit {
		return nil, fmt.Errorf("it takes %d bytes as JSON, and the limit is %d", len(text), limit)
	}
	return text, err
}

func sameValue(a, b json.RawMessage) (bool, error) {
	ofA, errA := codec.Fingerprint(a)
	ofB, errB := codec.Fingerprint(b)
	return ofA == ofB, errors.Join(errA, errB)
}

func decodeValue[T any](stored json.RawMessage) (value T, err error) {
	err = codec.DecodeResults(stored, []any{&value})
	return value, err
}

// outcomeOf returns the record of what a function returned.
func outcomeOf[T any](value T, failed error, declared []callerr.Declaration) (r record, err error) {
	if failed != nil {
		return record{Error: storeError(failed, declared)}, nil
	}
	if r.Value, err = encodeValue(value); err != nil {
		return r, fmt.Errorf("the result cannot be stored: %w", err)
	}
	return r, nil
}

func hexHash(parts ...string) string {
	sum := wire.Hash(parts...)
	return hex.EncodeToString(sum[:])
}

// stepKey returns the key of the step at a path.
func stepKey(seed, path string) string { return hexHash("step key", seed, path) }

// innerKey returns the key of the nth call of one target within a [Step].
func innerKey(stepKey, target string, n int) string {
	return hexHash("inner key", stepKey, target, strconv.Itoa(n))
}

func methodTarget(service, object, method string) string { return hexHash(service, object, method) }

// idBefore returns the nth id that is made before the step that has a key.
func idBefore(stepKey string, n int) string {
	return uuidOf(wire.Hash("id before", stepKey, strconv.Itoa(n)))
}

// idWithin returns the nth id that is made within the [Step] that has a key.
func idWithin(stepKey string, n int) string {
	return uuidOf(wire.Hash("id within", stepKey, strconv.Itoa(n)))
}

// uuidOf spells random bits as a version 4 UUID.
func uuidOf(b [16]byte) string {
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
