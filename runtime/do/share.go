package do

import (
	"context"

	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// ShareRetries makes all calls of one method under the returned context share
// one allowance of retries and one time window, which opens with the first of
// them. Put it above a loop of your own: with the default policy three turns
// then send at most 7 times, not 15. Within another ShareRetries it changes
// nothing.
func ShareRetries(ctx context.Context) context.Context {
	s := *scope.From(ctx)
	if s.Shared != nil {
		return ctx
	}
	s.Shared = new(retry.Shared)
	return scope.With(ctx, s)
}
