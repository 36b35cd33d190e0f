package stub

import (
	"context"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/client"
)

// A Settler is the inside of a generated settler.
type Settler struct{ stub *client.Stub }

// NewSettler returns a settler of calls to s, and to any of its objects.
func NewSettler(t *do.Transport, s Service, opts []do.ClientOption) *Settler {
	return &Settler{NewClient(t, s, opts).stub}
}

// Settle settles a call to a method. Results are pointers, and stay zero on an error.
func (s *Settler) Settle(ctx context.Context, method string, ticket do.Ticket, results ...any) error {
	return s.stub.Settle(ctx, method, string(ticket), results)
}
