package openapi

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/dogen/dogen/internal/gen/shape"
	"github.com/dogen/dogen/internal/shared/wire"
)

// failure is one way in which a POST to a method can fail.
type failure struct {
	status  int
	code    string
	meaning string
}

var failures = []failure{
	{http.StatusBadRequest, wire.MethodError, "The method returned a declared error; see `errors`."},
	{http.StatusBadRequest, wire.BadRequest, "A header or a parameter is wrong."},
	{http.StatusUnauthorized, wire.Unauthenticated, "The server does not know who is calling."},
	{http.StatusForbidden, wire.Forbidden, "The caller may not make this call."},
	{http.StatusNotFound, wire.Unimplemented, "This server does not have the method. Another replica may."},
	{http.StatusConflict, wire.Replayed, "An earlier attempt with this key was let run, and its outcome is not known here."},
	{http.StatusConflict, wire.InProgress, "An earlier attempt with this key is running. Send it again later."},
	{http.StatusGone, wire.Fenced, "A call with this key was settled as not run, and no attempt with the key will run."},
	{http.StatusGone, wire.NotRun, "The answer to a settle: the call has not run, and never will."},
	{http.StatusPreconditionFailed, wire.Stale, "The ledger cannot vouch for a call that was first sent at that time."},
	{http.StatusRequestEntityTooLarge, wire.BadRequest, "The body is over the server's limit."},
	{http.StatusUnsupportedMediaType, wire.BadRequest, "The body is not application/json, or is compressed."},
	{http.StatusUnprocessableEntity, wire.KeyReused, "The key was already used with other arguments."},
	{http.StatusTooManyRequests, wire.Overloaded, "The server has no room for the call."},
	{http.StatusInternalServerError, wire.MethodError, "The method returned an error that is not declared."},
	{http.StatusInternalServerError, wire.OutcomeUnknown, "The method may have had its effect."},
	{http.StatusInternalServerError, wire.Panic, "The server's code panicked."},
	{http.StatusServiceUnavailable, wire.Unavailable, "This attempt did nothing. Send it again with the same key."},
}

// ledgerCodes lists the codes that only a method with records can get.
var ledgerCodes = []string{wire.Replayed, wire.InProgress, wire.Stale, wire.KeyReused, wire.Fenced, wire.NotRun}

// failures returns a method's responses other than 200. They are shared within
// a service, and not beyond, since each has its own declared errors.
func (w *writer) failures(s shape.Service, m shape.Method) map[int]*response {
	responses := map[int]*response{}
	for _, f := range failures {
		if m.Policy.UsesLedger() || !slices.Contains(ledgerCodes, f.code) {
			name := s.Name + "-" + strconv.Itoa(f.status)
			responses[f.status] = &response{Ref: w.responses.get(func() *response { return w.failure(s, f.status) }, name)}
		}
	}
	return responses
}

func (w *writer) failure(s shape.Service, status int) *response {
	r := &response{
		Headers: refer(wire.HeaderMarker),
		Content: content{wire.TypeProblem: {&schema{Ref: w.schemas.get(func() *schema { return w.problem(s) }, s.Name+"-Problem")}}},
	}
	code := &schema{Type: stringKind}
	for _, f := range failures {
		if f.status == status {
			code.Enum = append(code.Enum, f.code)
			r.Description = paragraphs(r.Description, fmt.Sprintf("`%s`: %s", f.code, f.meaning))
		}
	}
	switch status {
	case http.StatusBadRequest:
		r.Headers = refer(wire.HeaderMarker, wire.HeaderReplayed)
	case http.StatusUnauthorized:
		r.Headers = refer(wire.HeaderMarker, "Www-Authenticate")
	case http.StatusInternalServerError:
		r.Headers = refer(wire.HeaderMarker, wire.HeaderReplayed, "Retry-After")
	case http.StatusServiceUnavailable:
		r.Headers = refer(wire.HeaderMarker, "Retry-After")
	}
	r.Headers[wire.HeaderCode] = header{Description: "The problem's code.", Required: true, Schema: code}
	return r
}

// problem returns the schema of [wire.Problem].
func (w *writer) problem(s shape.Service) *schema {
	var codes []string
	for _, f := range failures {
		codes = append(codes, f.code)
	}
	slices.Sort(codes)
	p := &schema{Type: objectKind, Description: "An RFC 9457 problem document."}
	p.add("title", true, &schema{Type: stringKind})
	p.add("status", true, &schema{Type: integerKind})
	p.add("code", true, &schema{Type: stringKind, Enum: slices.Compact(codes)})
	p.add("detail", true, &schema{Type: stringKind})
	p.add("ran", true, &schema{Type: booleanKind, Description: "Whether the attempt that produced this document ran the method. An earlier one may have."})
	p.add("released", false, &schema{Type: booleanKind, Description: "The method was entered, and its key is free again."})
	p.add("doubt", false, &schema{Type: booleanKind, Description: "The method's error leaves its own outcome unknown."})
	p.add("retry", false, &schema{Type: booleanKind, Description: "Another attempt with the same key may settle an unknown outcome."})
	p.add("retryAfter", false, &schema{Type: integerKind, Format: "int64", Description: "Retry-After, in microseconds."})
	p.add("reason", false, &schema{Type: stringKind, Description: "Why a settle leaves the outcome unknown: `unrecorded`, `abandoned`, `forgotten`, `key_reused` or `retryable`."})
	p.add("redo", false, &schema{Type: integerKind, Description: "With `not_run`, the number of the last redo that is fenced."})
	p.add("now", false, &schema{Type: integerKind, Format: "int64", Description: "With `stale` and `forgotten`, the ledger's clock, in microseconds since 1970."})
	p.add("errors", false, &schema{Type: arrayKind, Description: "Each declared error that the error matches.", Items: &schema{OneOf: w.declared(s)}})
	return p
}

// declared returns a schema of [wire.Declared] for each error of a service.
func (w *writer) declared(s shape.Service) []*schema {
	var all []*schema
	named := func(name string) *schema {
		one := &schema{Type: objectKind}
		one.add("name", true, &schema{Type: stringKind, Enum: []string{name}})
		all = append(all, one)
		return one
	}
	for _, e := range s.Errors {
		one := named(e.Name).withDoc(e.Source.Doc)
		if e.Fields != nil {
			one.add("fields", true, w.schemaOf(e.Fields, reply))
			one.add("causes", false, &schema{Type: objectKind, Others: &schema{Type: stringKind}, Description: "The text of each field that is itself an error."})
			one.add("pointer", false, &schema{Type: booleanKind, Description: "The Go error was a pointer."})
		}
	}
	for _, name := range []string{wire.ErrorCanceled, wire.ErrorDeadlineExceeded} {
		if !slices.ContainsFunc(s.Errors, func(e shape.Error) bool { return e.Name == name }) {
			named(name)
		}
	}
	return all
}
