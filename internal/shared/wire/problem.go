package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// The codes of problem documents.
const (
	BadRequest      = "bad_request"
	Unauthenticated = "unauthenticated"
	Forbidden       = "forbidden"
	Unimplemented   = "unimplemented"
	Replayed        = "replayed"
	InProgress      = "in_progress"
	Stale           = "stale"
	KeyReused       = "key_reused"
	Overloaded      = "overloaded"
	Unavailable     = "unavailable"
	OutcomeUnknown  = "outcome_unknown"
	Panic           = "panic"
	MethodError     = "method_error"
	Fenced          = "fenced"
	NotRun          = "not_run" // only a settle is told this
)

// Statuses gives each code its usual HTTP status.
var Statuses = map[string]int{
	BadRequest:      http.StatusBadRequest,
	Unauthenticated: http.StatusUnauthorized,
	Forbidden:       http.StatusForbidden,
	Unimplemented:   http.StatusNotFound,
	Replayed:        http.StatusConflict,
	InProgress:      http.StatusConflict,
	Stale:           http.StatusPreconditionFailed,
	KeyReused:       http.StatusUnprocessableEntity,
	Overloaded:      http.StatusTooManyRequests,
	Unavailable:     http.StatusServiceUnavailable,
	OutcomeUnknown:  http.StatusInternalServerError,
	Panic:           http.StatusInternalServerError,
	MethodError:     http.StatusInternalServerError,
	Fenced:          http.StatusGone,
	NotRun:          http.StatusGone,
}

// A Problem is an RFC 9457 problem document. Times are in microseconds.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   string `json:"code"`
	Detail string `json:"detail"`
	// Ran says whether the attempt that produced this document ran the method.
	Ran bool `json:"ran"`
	// Released says that the method was entered and its key is free again.
	Released bool `json:"released,omitzero"`
	// Doubt says that the method's error leaves its own outcome unknown.
	Doubt bool `json:"doubt,omitzero"`
	// Retry says that another attempt may settle an unknown outcome.
	Retry bool `json:"retry,omitzero"`
	// RetryAfter is the Retry-After header, not rounded up to seconds.
	RetryAfter int64 `json:"retryAfter,omitzero"`
	// Reason says why a settle leaves the outcome unknown.
	Reason string `json:"reason,omitzero"`
	// Redo is the last redo that is fenced, with the code not_run.
	Redo int `json:"redo,omitzero"`
	// Now is the ledger's clock, with the code stale and the reason forgotten.
	Now    int64      `json:"now,omitzero"`
	Errors []Declared `json:"errors,omitzero"`
}

// Declared is a declared error as a problem document has it.
type Declared struct {
	Name string `json:"name"`
	// Pointer says that the error was a pointer to its type.
	Pointer bool            `json:"pointer,omitzero"`
	Fields  json.RawMessage `json:"fields,omitzero"`
	// Causes has the text of each field of type error, which JSON cannot carry.
	Causes map[string]string `json:"causes,omitzero"`
}

// The names of the errors that every service declares.
const (
	ErrorCanceled         = "context.Canceled"
	ErrorDeadlineExceeded = "context.DeadlineExceeded"
)

// NewProblem returns the problem of an attempt that did not run the method.
func NewProblem(code, detail string) *Problem {
	return &Problem{Status: Statuses[code], Code: code, Detail: detail}
}

// BadRequestf returns the problem of a malformed request.
func BadRequestf(format string, args ...any) *Problem {
	return NewProblem(BadRequest, fmt.Sprintf(format, args...))
}

// RequestTooLarge returns the problem of a request with more than limit bytes.
func RequestTooLarge(limit int64) *Problem {
	return BadRequestf("the request is over the limit of %d bytes", limit).WithStatus(http.StatusRequestEntityTooLarge)
}

// AfterRun returns the problem of an attempt that ran the method.
func AfterRun(code, detail string) *Problem {
	p := NewProblem(code, detail)
	p.Ran = true
	return p
}

// WithStatus sets another status than the code's usual one.
func (p *Problem) WithStatus(status int) *Problem {
	p.Status = status
	return p
}

// Pause returns RetryAfter as a duration.
func (p *Problem) Pause() time.Duration { return micros(p.RetryAfter) }

// Encode returns the document's JSON.
func (p *Problem) Encode() []byte {
	document := *p
	document.Title = http.StatusText(p.Status)
	body, _ := Marshal(document) // cannot fail: the only raw JSON in it came from the codec
	return body
}

// DecodeProblem reads a problem document.
func DecodeProblem(body []byte) (*Problem, error) {
	var p Problem
	if err := json.Unmarshal(body, &p); err != nil {
		return nil, err
	}
	if p.Code == "" {
		return nil, errors.New("it has no code")
	}
	return &p, nil
}
