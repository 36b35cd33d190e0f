package dotest

import (
	"context"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// Context returns a context as a dispatcher gives it to a method, for calling an
// implementation directly: [do.Key] and [do.Caller] return key and caller, and
// [do.DeriveKey] is the same for the same two.
func Context(ctx context.Context, key, caller string) context.Context {
	return scope.With(ctx, scope.Scope{Key: key, Caller: caller, Record: wire.Hash(caller, key)})
}
