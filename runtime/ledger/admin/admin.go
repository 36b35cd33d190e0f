// Package admin lets an operator look at the calls in a ledger, and resolve one
// whose server died inside the method. The command dogenctl is built on it.
//
// Such a call is abandoned: the ledger knows that it was let run, and not what came
// of it, so every retry and every settle ends unknown. Once you have found out
// elsewhere, for example from the card processor, [Resolve] stores the answer.
package admin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// A State says where a call stands.
type State string

// The states of a call.
const (
	Running   State = "running"   // its server is alive, and renews the lease
	Abandoned State = "abandoned" // its server stopped renewing before it stored an outcome
	Finished  State = "finished"  // its outcome is stored, unless that was too large
	Taken     State = "taken"     // an unmarked method was let run, and stores no outcome
	Fenced    State = "fenced"    // it has not run, and never will
)

// A Call is a record in a ledger.
type Call struct {
	// ID names the record.
	ID    ledger.Digest
	State State
	// Name is as much as is known. An unfinished record keeps the service and the
	// method, and the rest only if its server has [do.LabelKeys].
	Name
	// Date is when the call was claimed, and Age how long ago that is by the store's clock.
	Date time.Time
	Age  time.Duration
	// Status and Body are the stored reply. Status is zero if there is none.
	Status int
	Body   []byte

	fingerprint ledger.Digest
}

// A Name is what a record's ID is made from. For a request behind [do.Middleware]
// the service is "http/", the method is the HTTP method, and the object is the path.
type Name struct {
	Service, Method string
	// Caller is the identity that [do.WithCaller] found, and empty without that option.
	Caller string
	Object string
	Key    string
}

// ErrNoRecord means that the ledger has no record of a call. That does not prove
// that the call has not run, or never will: only settling it does.
var ErrNoRecord = errors.New("the ledger has no record of this call")

// List returns up to limit calls that are running or abandoned, oldest first. It does
// not see unmarked or transactional calls, which are never recorded as unfinished.
func List(ctx context.Context, l ledger.Inspector, limit int) ([]Call, error) {
	entries, err := l.Leased(ctx, limit)
	if err != nil {
		return nil, err
	}
	calls := make([]Call, len(entries))
	for i, e := range entries {
		calls[i] = callOf(e)
	}
	return calls, nil
}

// NameOf returns the name of a ticket's call. Parts of known fill in what the ticket
// lacks, such as the caller, and it is an error if they contradict it.
func NameOf(ticket do.Ticket, known Name) (Name, error) {
	t, err := wire.ParseTicket(string(ticket))
	if err != nil {
		return Name{}, err
	}
	if err := t.Bind(cmp.Or(known.Service, t.Service), cmp.Or(known.Method, t.Method), known.Object); err != nil {
		return Name{}, err
	}
	if t.Caller == nil {
		t.Caller = &known.Caller
	}
	if known.Caller != "" && known.Caller != *t.Caller || known.Key != "" && known.Key != t.Key {
		return Name{}, errors.New("the ticket is for another caller or key")
	}
	return Name{Service: t.Service, Method: t.Method, Caller: *t.Caller, Object: t.Object, Key: t.Key}, nil
}

// Find returns the call with a name. If that was fenced and then redone, it returns
// the last redo.
func Find(ctx context.Context, l ledger.Inspector, name Name) (Call, error) {
	if name.Service == "" || name.Method == "" || name.Key == "" {
		return Call{}, errors.New("a call's name needs its service, its method and its key")
	}
	id := wire.RecordID(name.Caller, name.Service, name.Object, name.Method, name.Key)
	var found Call
	for redo := 0; redo <= wire.MaxRedos && (found.State == "" || found.State == Fenced); redo++ {
		// A missing record does not end the search, since a fence may expire before its redo.
		switch c, err := FindID(ctx, l, wire.RedoID(id, redo)); {
		case err == nil:
			found = c
		case !errors.Is(err, ErrNoRecord):
			return Call{}, err
		}
	}
	if found.State == "" {
		return Call{}, ErrNoRecord
	}
	found.Name = name
	return found, nil
}

// FindID returns the call whose record has an ID, as [List] gives it.
func FindID(ctx context.Context, l ledger.Inspector, id ledger.Digest) (Call, error) {
	e, err := l.Lookup(ctx, id)
	switch {
	case err != nil:
		return Call{}, err
	case e.State == 0:
		return Call{}, ErrNoRecord
	}
	return callOf(e), nil
}

func callOf(e ledger.Entry) Call {
	c := Call{
		ID: e.ID, State: State(e.State.String()), Name: Name(wire.ParseLabel(e.Label)),
		Date: e.Date, Age: max(e.Now.Sub(e.Date), 0), fingerprint: e.Fingerprint,
	}
	if ledger.IsFence(e.Fingerprint) || bytes.Equal(e.Outcome, wire.FenceOutcome) {
		c.State = Fenced
	} else if o, err := wire.DecodeOutcome(e.Outcome); err == nil {
		c.Status, c.Body = o.Status, o.Body
	}
	return c
}
