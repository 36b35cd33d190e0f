package operator

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/codec"
	"github.com/dogen/dogen/runtime/ledger"
)

// ErrNotAbandoned means that a call cannot be resolved, since it is alive or has ended.
var ErrNotAbandoned = errors.New("only an abandoned call can be resolved")

// A Resolution is what an operator found that an abandoned call did.
type Resolution struct {
	outcome []byte
	service serviceKind
}

// A serviceKind is a set of bits, which says which callers can read an outcome.
type serviceKind int

const (
	generatedService serviceKind = 1 << iota
	plainHTTP
	grpcService
	anyService = generatedService | plainHTTP | grpcService
)

// checkReadable refuses an outcome that the callers of a service could not read.
func (r Resolution) checkReadable(service string) error {
	kind, refusal := generatedService, "a call to a method is resolved with a result or an error, not with a response or a gRPC reply"
	switch {
	case r.outcome == nil:
		return errors.New("the resolution is empty")
	case service == "": // an older server left no label, and none of those served gRPC
		kind |= plainHTTP
	case service == HTTPService:
		kind, refusal = plainHTTP, "a plain HTTP request is resolved with a response, not with a result or an error"
	case strings.HasPrefix(service, GRPCPrefix):
		kind, refusal = grpcService, "a gRPC client cannot read JSON results, a declared error or an HTTP response; give a reply in protobuf, an error's text, or not run"
	}
	if r.service&kind == 0 {
		return errors.New(refusal)
	}
	return nil
}

// NotRun says that the call did nothing. Its key is fenced, as by a settle.
func NotRun() Resolution { return Resolution{wire.FenceOutcome, anyService} }

// Result says that the method returned no error. It takes each of the method's
// results as JSON. The ledger does not know their types, so a value of another type
// is stored too, and callers then cannot read it.
func Result(values ...[]byte) (Resolution, error) {
	body := []byte("{")
	for i, value := range values {
		value, err := compact(value)
		if err != nil {
			return Resolution{}, fmt.Errorf("the result is not JSON: %w", err)
		}
		if i > 0 {
			body = append(body, ',')
		}
		body = fmt.Appendf(body, "%q:%s", wire.ResultName(i), value)
	}
	body = append(body, '}')
	if _, err := codec.Fingerprint(body); err != nil {
		return Resolution{}, fmt.Errorf("the result is not JSON that a stub accepts: %w", err)
	}
	return Resolution{wire.Outcome{Status: http.StatusOK, Body: body}.Encode(), generatedService}, nil
}

// Failure says that the method returned an error with a text. If declared is set, the
// error also matches the declared error of that name, such as "ErrDeclined". Fields,
// which may be nil, is the JSON of a declared error type. If the error is a pointer to
// that type, the name starts with a star: "*LimitError". A gRPC call has no
// declared errors, and its caller gets the text with the code Unknown.
func Failure(text, declared string, fields []byte) (Resolution, error) {
	if text == "" {
		return Resolution{}, errors.New("the error has no text")
	}
	p := wire.AfterRun(wire.MethodError, text)
	name, pointer := strings.CutPrefix(declared, "*")
	readers := generatedService | grpcService
	if declared != "" {
		readers = generatedService
		p.Status, p.Errors = http.StatusBadRequest, []wire.Declared{{Name: name, Pointer: pointer}}
	}
	if fields != nil || pointer {
		if declared == "" {
			return Resolution{}, errors.New("the error has fields, and no declared type")
		}
		var err error
		if p.Errors[0].Fields, err = compact(fields); err != nil {
			return Resolution{}, fmt.Errorf("the error's fields are not JSON: %w", err)
		}
		if _, err := codec.Fingerprint(p.Errors[0].Fields); err != nil {
			return Resolution{}, fmt.Errorf("the error's fields are not JSON that a stub accepts: %w", err)
		}
	}
	return Resolution{wire.Outcome{Status: p.Status, Body: p.Encode()}.Encode(), readers}, nil
}

// Response says what a handler behind do.Middleware answered.
func Response(status int, contentType string, body []byte) (Resolution, error) {
	if status < 200 || status > 599 {
		return Resolution{}, fmt.Errorf("%d is not the status of a final response", status)
	}
	header := http.Header{wire.HeaderHandler: {"1"}}
	if contentType != "" {
		header.Set("Content-Type", contentType)
	}
	return Resolution{wire.Outcome{Status: status, Header: header, Body: body}.Encode(), plainHTTP}, nil
}

// GRPCReply says that a gRPC method returned a reply, given in protobuf's binary
// encoding. The ledger does not know its type, so another message is stored too.
func GRPCReply(encoded []byte) (Resolution, error) {
	for rest := encoded; len(rest) > 0; {
		_, _, size := protowire.ConsumeField(rest)
		if size < 0 {
			return Resolution{}, fmt.Errorf("the reply is not in protobuf's binary encoding: %w", protowire.ParseError(size))
		}
		rest = rest[size:]
	}
	return Resolution{wire.Outcome{Status: http.StatusOK, Body: encoded}.Encode(), grpcService}, nil
}

func compact(value []byte) ([]byte, error) {
	var out bytes.Buffer
	err := json.Compact(&out, bytes.TrimPrefix(value, []byte("\ufeff")))
	return out.Bytes(), err
}

// resolveLease is how long a record looks alive if Resolve is cut off halfway.
const resolveLease = 15 * time.Second

// Resolve stores what an abandoned call did, for its retries and settles to get. If
// the call's server was only paused, it cannot change the record when it wakes, but
// the method's effect may still happen.
func Resolve(ctx context.Context, l ledger.Ledger, call Call, r Resolution) error {
	if err := r.checkReadable(call.Service); err != nil {
		return err
	}
	e, err := lookup(ctx, l, call.ID)
	if err != nil {
		return err
	}
	if state := callOf(e).State; state != Abandoned {
		return fmt.Errorf("%w, and this one is %s", ErrNotAbandoned, state)
	}
	// Taking over fails if the owner has renewed since, and this stamp creates no record.
	c := ledger.Claim{ID: e.ID, Fingerprint: e.Fingerprint, Owner: rand.Uint64(), Stamp: time.UnixMicro(1), Lease: resolveLease, TakeOver: true}
	switch record, err := l.Claim(ctx, c); {
	case err != nil:
		return err
	case record.State == ledger.Stale:
		return ErrNoRecord
	case record.State != ledger.Yours:
		return fmt.Errorf("%w, and this one is now %v", ErrNotAbandoned, record.State)
	}
	return l.Finish(ctx, c, r.outcome)
}
