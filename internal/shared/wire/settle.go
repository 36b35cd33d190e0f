package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// SettleSuffix follows a method's name in the request that settles a call to it. No
// method has such a name, so a server that cannot settle answers "unimplemented".
const SettleSuffix = ":settle"

// HTTPService stands for the service in the records and tickets of plain HTTP
// requests, whose object is their path. No interface can have this name.
const HTTPService = "http/"

// The reasons that a settle gives with [OutcomeUnknown].
const (
	ReasonUnrecorded = "unrecorded" // the method was let run, and no outcome is stored
	ReasonAbandoned  = "abandoned"  // its server stopped inside it
	ReasonForgotten  = "forgotten"  // it is no newer than the ledger's horizon
	ReasonKeyReused  = "key_reused" // the key's record is of a call with other arguments
	ReasonRetryable  = "retryable"  // the server lets the method run without a record
)

// A SettleRequest is the body of a settle. It has a ticket, or else a chosen key and
// a time before the call was first sent.
type SettleRequest struct {
	Ticket string    `json:"ticket,omitzero"`
	Key    string    `json:"key,omitzero"`
	Since  time.Time `json:"since,omitzero"`
	// Redo, with a key, is the last redo that may have been sent.
	Redo int `json:"redo,omitzero"`
	// Caller takes the place of the ticket's.
	Caller *string `json:"caller,omitzero"`
}

// SettleBody returns the body of the request that settles t's call.
func SettleBody(t *Ticket) []byte {
	body, _ := json.Marshal(SettleRequest{Ticket: t.Encode()}) // a string always encodes
	return body
}

// Parse returns the ticket that r stands for.
func (r *SettleRequest) Parse() (t Ticket, err error) {
	switch {
	case r.Redo < 0 || r.Redo > MaxRedos:
		return t, fmt.Errorf(`"redo" must be from 0 to %d`, MaxRedos)
	case r.Ticket != "" && r.Key == "" && r.Since.IsZero() && r.Redo == 0:
		t, err = ParseTicket(r.Ticket)
	case r.Ticket == "" && r.Key != "" && !r.Since.IsZero():
		t, err = Ticket{Key: r.Key, Chosen: true, Sent: r.Since, Redo: r.Redo}, CheckName("key", r.Key)
	default:
		return t, errors.New(`a settle needs either "ticket", or "key" and "since"`)
	}
	if r.Caller != nil {
		t.Caller = r.Caller
	}
	return t, err
}

// RedoID names the record of a call's nth redo, given that of the call itself.
func RedoID(call [16]byte, n int) [16]byte {
	if n == 0 {
		return call
	}
	return Hash("redo", string(call[:]), strconv.Itoa(n))
}

// FencedProblem is the answer to an attempt whose key is fenced.
func FencedProblem() *Problem {
	return NewProblem(Fenced, "a call with this key was settled as not run, so only a redo with its ticket may run")
}

// FenceOutcome is stored when an operator finds that an abandoned call did not run.
// Its record cannot become an ordinary fence in one step, and a server of any
// release replays this as a refusal. Ledgers hold these bytes, so they never change.
var FenceOutcome = Outcome{
	Status: http.StatusGone,
	Header: http.Header{"Content-Type": {TypeProblem}, HeaderMarker: {"1"}, HeaderCode: {Fenced}},
	Body:   []byte(`{"title":"Gone","status":410,"code":"fenced","detail":"an operator found that the call with this key did not run","ran":false}`),
}.Encode()
