package client

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// KeyOf returns the key that do.WithKey chose, or else a random one.
func KeyOf(s *scope.Scope) (key string, chosen bool, err error) {
	if s.HasNextKey {
		return s.NextKey, true, wire.CheckName("key given to do.WithKey", s.NextKey)
	}
	return message.RandomKey(), false, nil
}

// Stamped returns a as one attempt sends it.
func Stamped(ctx context.Context, a message.Attempt, try retry.Try, header http.Header) message.Attempt {
	a.Stamp, a.Age, a.NoRetry, a.Header = try.Stamp, try.Age, try.NoRetry, header
	if deadline, ok := ctx.Deadline(); ok {
		a.Deadline = max(time.Until(deadline), time.Microsecond)
	}
	return a
}

// AttemptTimedOut is the cause of an attempt that ran into its attemptTimeout.
func AttemptTimedOut(p policy.Policy) error {
	return fmt.Errorf("no reply within the attemptTimeout of %v: %w", p.AttemptTimeout, context.DeadlineExceeded)
}
