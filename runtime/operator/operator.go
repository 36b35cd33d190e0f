// Package operator lets a program do to a ledger what dogenctl does: see which calls
// are running or were abandoned, and resolve an abandoned one with what was found
// elsewhere.
//
// Open the ledger with its package's OpenExisting. Open would create it, and would
// delete records by its own retention and not the servers'.
//
// Every text in a [Call] comes from a caller or from the store, and may hold any bytes.
package operator

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// ErrNoRecord means that the ledger has no record of a call. That does not show that
// the call has not run, or will not: only a settle does.
var ErrNoRecord = errors.New("the ledger has no record of that call")

// HTTPService is the service of a request to [do.Middleware]. Its method is the HTTP
// method, and its object the path.
const HTTPService = wire.HTTPService

// GRPCPrefix comes before the name of a gRPC service, as in "grpc/bank.Bank".
const GRPCPrefix = wire.GRPCPrefix

// A Name is what tells a call from every other.
type Name struct {
	// Service is the name on the wire, such as "cart.Cart".
	Service, Method string
	// Caller is what [do.WithCaller] found, and Object is the object's name. Either may be empty.
	Caller, Object string
	Key            string
}

// NameOf returns the name of a ticket's call. A ticket from [do.NewTicket] leaves
// the service and the method empty.
func NameOf(t do.Ticket) (Name, error) {
	parsed, err := wire.ParseTicket(string(t))
	if err != nil {
		return Name{}, err
	}
	name := Name{Service: parsed.Service, Method: parsed.Method, Object: parsed.Object, Key: parsed.Key}
	if parsed.Caller != nil {
		name.Caller = *parsed.Caller
	}
	return name, nil
}

// A State says where a call stands.
type State string

// The states.
const (
	Running    State = "running"    // its server is alive
	Abandoned  State = "abandoned"  // its server stopped renewing the lease
	Finished   State = "finished"   // its outcome is stored
	Unrecorded State = "unrecorded" // it was let run, and no outcome is stored or will be
	Fenced     State = "fenced"     // it was settled or resolved as not run
)

// A Call is a record of the ledger.
type Call struct {
	// ID names the record.
	ID ledger.Digest
	// Name is whole if the call was found by it. Otherwise it has what the record's
	// label does: the service and the method, and the rest only with [do.LabelKeys].
	Name
	State State
	// Date is when the call was claimed, and Age is how long ago, by the store's clock.
	Date time.Time
	Age  time.Duration
	// Status and Body are the stored reply of a finished call.
	Status int
	Body   []byte
}

// Status sums up a ledger.
func Status(ctx context.Context, l ledger.Ledger) (ledger.Status, error) {
	i, err := inspector(l)
	if err != nil {
		return ledger.Status{}, err
	}
	return i.Status(ctx)
}

// List returns up to limit calls that are running or were abandoned, oldest first.
// A ledger sees that only of methods that store their outcome and are not transactional.
func List(ctx context.Context, l ledger.Ledger, limit int) ([]Call, error) {
	i, err := inspector(l)
	if err != nil {
		return nil, err
	}
	entries, err := i.Leased(ctx, limit)
	calls := make([]Call, len(entries))
	for n, e := range entries {
		calls[n] = callOf(e)
	}
	return calls, err
}

// Find returns the call with a name, or its last redo if it has one.
func Find(ctx context.Context, l ledger.Ledger, name Name) (Call, error) {
	if name.Service == "" || name.Method == "" || name.Key == "" {
		return Call{}, errors.New("a call is found by its service, its method and its key, and one of them is missing")
	}
	id := wire.RecordID(name.Caller, name.Service, name.Object, name.Method, name.Key)
	var last Call
	for n := range wire.MaxRedos + 1 {
		call, err := FindID(ctx, l, wire.RedoID(id, n))
		switch {
		case err == nil:
			last = call
			last.Name = name
		case !errors.Is(err, ErrNoRecord):
			return Call{}, err
		}
		// The first fence may have expired before the redo that followed it.
		if call.State != Fenced && (err == nil || n > 0) {
			break
		}
	}
	if last.State == "" {
		return Call{}, ErrNoRecord
	}
	return last, nil
}

// FindID returns the call that [List] showed with an ID.
func FindID(ctx context.Context, l ledger.Ledger, id ledger.Digest) (Call, error) {
	e, err := lookup(ctx, l, id)
	if err != nil {
		return Call{}, err
	}
	return callOf(e), nil
}

func lookup(ctx context.Context, l ledger.Ledger, id ledger.Digest) (ledger.Entry, error) {
	i, err := inspector(l)
	if err != nil {
		return ledger.Entry{}, err
	}
	e, err := i.Lookup(ctx, id)
	if err == nil && e.State == 0 {
		err = ErrNoRecord
	}
	return e, err
}

func inspector(l ledger.Ledger) (ledger.Inspector, error) {
	i, ok := l.(ledger.Inspector)
	if !ok {
		return nil, fmt.Errorf("the records of a %T cannot be read, since it is not a ledger.Inspector: %w", l, errors.ErrUnsupported)
	}
	return i, nil
}

func callOf(e ledger.Entry) Call {
	c := Call{ID: e.ID, Name: Name(wire.ParseLabel(e.Label)), State: Unrecorded, Date: e.Date, Age: max(e.Now.Sub(e.Date), 0)}
	outcome, err := wire.DecodeOutcome(e.Outcome)
	switch {
	case ledger.IsFence(e.Fingerprint) || bytes.Equal(e.Outcome, wire.FenceOutcome):
		c.State = Fenced
	case e.State == ledger.Running:
		c.State = Running
	case e.State == ledger.Abandoned:
		c.State = Abandoned
	case err == nil:
		c.State, c.Status, c.Body = Finished, outcome.Status, outcome.Body
	}
	return c
}
