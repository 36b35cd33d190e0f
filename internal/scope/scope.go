// Package scope is everything of dogen's that rides in a context.
//
// It is one value under one key, so that a dispatcher cuts a method off from
// all of its caller's state by replacing it, even within one process.
package scope

import (
	"context"
	"database/sql"
	"sync/atomic"

	"github.com/dogen/dogen/internal/retry"
)

// Scope is not changed once it is in a context: copy it, and use [With].
type Scope struct {
	// The call being served.
	Key    string
	Caller string
	Record [16]byte
	Tx     *sql.Tx

	// What outgoing calls get.
	NextKey    string
	HasNextKey bool          // tells an empty key, which is an error, from none
	Shared     *retry.Shared // set by do.ShareRetries
	NoRetry    bool          // something upstream is retrying already
	Chain      string        // the objects that wait upstream
	Turn       *Turn         // set while an object is being served
}

// A Turn is one call's hold on an object.
type Turn struct {
	Object string // as it appears in a chain
	Over   atomic.Bool
}

// Waiting returns the chain that an outgoing call carries. A goroutine that
// outlives an object's turn holds nobody up, so its calls carry none.
func (s *Scope) Waiting() string {
	switch {
	case s.Turn == nil:
		return s.Chain
	case s.Turn.Over.Load():
		return ""
	case s.Chain == "":
		return s.Turn.Object
	}
	return s.Chain + "," + s.Turn.Object
}

type key struct{}

var empty Scope

// From returns the scope of ctx, which is empty if there is none.
func From(ctx context.Context) *Scope {
	if s, ok := ctx.Value(key{}).(*Scope); ok {
		return s
	}
	return &empty
}

// With returns a context whose scope is s.
func With(ctx context.Context, s Scope) context.Context {
	return context.WithValue(ctx, key{}, &s)
}
