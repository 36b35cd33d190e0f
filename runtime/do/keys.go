package do

import (
	"context"
	"encoding/hex"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// WithKey chooses the idempotency key of the calls made with the returned
// context, so that they keep their identity across the caller's own retries and
// restarts. A //do:key directive wins over it. A key is 1 to 255 bytes of any
// text; with another, calls fail unsent.
//
// Use the context for one call of each method: a second one with other
// arguments gets [ErrKeyReused].
func WithKey(ctx context.Context, key string) context.Context {
	s := *scope.From(ctx)
	s.NextKey, s.HasNextKey = key, true
	return scope.With(ctx, s)
}

// Key returns the key of the call that a method is serving, and "" outside one.
// The method's own calls do not inherit it.
func Key(ctx context.Context) string { return scope.From(ctx).Key }

// DeriveKey returns a key for a method's own calls, which is the same whenever
// the method runs again for the same call, and differs for every other call and
// label:
//
//	bank.Charge(do.WithKey(ctx, do.DeriveKey(ctx, "charge")), amount)
//
// Outside a method it returns "", which no call accepts.
func DeriveKey(ctx context.Context, label string) string {
	s := scope.From(ctx)
	if s.Key == "" {
		return ""
	}
	sum := wire.Hash("derived key", string(s.Record[:]), label)
	return hex.EncodeToString(sum[:])
}

// Caller returns the identity that [WithCaller] found for the call that a method
// is serving, and "" if there is none.
func Caller(ctx context.Context) string { return scope.From(ctx).Caller }
