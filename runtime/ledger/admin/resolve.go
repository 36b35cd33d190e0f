package admin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/codec"
	"github.com/dogen/dogen/runtime/ledger"
)

// A Resolution is what an operator found to have become of a call. The functions
// that return one check their arguments, and [Resolution.Check] reports the result.
type Resolution struct {
	outcome   []byte
	plainHTTP *bool // whether it is for a request behind the middleware; nil if it is for any call
	err       error
}

// Results says that the method ran and returned these results, each as JSON. They
// must fit the method's types, which the ledger does not know.
func Results(values ...json.RawMessage) Resolution {
	members := map[string]json.RawMessage{}
	for i, value := range values {
		var err error
		if members[wire.ResultName(i)], err = checkJSON(value); err != nil {
			return Resolution{err: fmt.Errorf("%s is not JSON: %w", wire.ResultName(i), err)}
		}
	}
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(members)
	return Resolution{wire.Outcome{Status: http.StatusOK, Body: bytes.TrimSpace(body.Bytes())}.Encode(), new(false), err}
}

// A Declared is an error that keeps its identity for the caller.
type Declared struct {
	// Name is as in the OpenAPI document, such as "ErrDeclined". For a pointer to an
	// error type it starts with a star: "*LimitError".
	Name string
	// Fields is the JSON of an error type, and nil for an error variable.
	Fields json.RawMessage
}

// Error says that the method ran and returned an error with this text, which matches
// the declared errors.
func Error(text string, matches ...Declared) Resolution {
	p := wire.AfterRun(wire.MethodError, text)
	for _, d := range matches {
		name, pointer := strings.CutPrefix(d.Name, "*")
		if d.Fields != nil || pointer {
			var err error
			if d.Fields, err = checkJSON(d.Fields); err != nil {
				return Resolution{err: fmt.Errorf("the fields of %q are not JSON: %w", name, err)}
			}
		}
		p.Status, p.Errors = http.StatusBadRequest, append(p.Errors, wire.Declared{Name: name, Pointer: pointer, Fields: d.Fields})
	}
	return Resolution{outcome: wire.Outcome{Status: p.Status, Body: p.Encode()}.Encode(), plainHTTP: new(false)}
}

// Response says that a handler behind [do.Middleware] ran and gave this response.
func Response(status int, header http.Header, body []byte) Resolution {
	if status < 200 || status > 599 {
		return Resolution{err: fmt.Errorf("the status is %d; it must be from 200 to 599", status)}
	}
	stored := http.Header{wire.HeaderHandler: {"1"}}
	maps.Copy(stored, header)
	return Resolution{outcome: wire.Outcome{Status: status, Header: stored, Body: body}.Encode(), plainHTTP: new(true)}
}

// NotRun says that the method had no effect. The call is fenced, so a settle answers
// [do.ErrNotRun], and the caller may make it again with [do.Redo].
func NotRun() Resolution { return Resolution{outcome: wire.FenceOutcome} }

// checkJSON returns text without a byte order mark, if a stub can read it.
func checkJSON(text []byte) ([]byte, error) {
	_, err := codec.Fingerprint(text)
	return bytes.TrimPrefix(text, []byte("\uFEFF")), err
}

// Check returns why [Resolve] would refuse to give c this resolution, or nil.
func (r Resolution) Check(c Call) error {
	isHTTP := c.Service == wire.HTTPService
	switch {
	case r.err != nil:
		return r.err
	case r.outcome == nil:
		return errors.New("the resolution is empty")
	case c.State == Running:
		return errors.New("the call is alive: its server still renews the lease, and will store the outcome")
	case c.State == Taken:
		return errors.New("the method is unmarked, so its record cannot hold an outcome; give it replay=result")
	case c.State != Abandoned:
		return fmt.Errorf("the call is %s already", c.State)
	case r.plainHTTP == nil || c.Service == "" || *r.plainHTTP == isHTTP:
		return nil
	case isHTTP:
		return errors.New("the call is a plain HTTP request, so it needs a response with a status")
	}
	return errors.New("the call is not a plain HTTP request, so it needs results or an error")
}

// Resolve stores the outcome of an abandoned call, which comes from [List], [Find] or
// [FindID]. Retries and settles then get that outcome. It cannot be undone.
//
// If the call's server was only paused and wakes, it cannot change the record, but
// the method may still have its effect. So make sure that the process is gone.
func Resolve(ctx context.Context, l ledger.Inspector, c Call, r Resolution) error {
	if err := r.Check(c); err != nil {
		return err
	}
	// The stamp is too old to create a record, should this one be gone by now.
	claim := ledger.Claim{ID: c.ID, Fingerprint: c.fingerprint, Owner: rand.Uint64(), Stamp: time.UnixMicro(1), Lease: 15 * time.Second, TakeOver: true}
	switch record, err := l.Claim(ctx, claim); {
	case err != nil:
		return err
	case record.State == ledger.Stale:
		return ErrNoRecord
	case record.State != ledger.Yours:
		c.State = callOf(ledger.Entry{Record: record}).State
		return cmp.Or(r.Check(c), errors.New("the key now belongs to another call"))
	}
	// After a failure the claim is left to lapse. Releasing it would let the call run again.
	return l.Finish(ctx, claim, r.outcome)
}
