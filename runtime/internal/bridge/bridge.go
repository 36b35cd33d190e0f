// Package bridge lets package stub reach what package do does not export.
package bridge

import (
	"context"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/ledger"
)

// A Service is an annotated interface with its Go types erased.
type Service struct {
	Name    string
	Methods map[string]*Method
	Errors  func() []callerr.Declaration
}

// A Method is one method of a service. Only a server has NewArgs and Run.
type Method struct {
	Name    string
	Policy  policy.Policy
	Key     string // the path that //do:key names
	NewArgs func() any
	Run     func(ctx context.Context, impl, args any) ([]any, error)
}

// A Target is what a dispatcher serves: one implementation, or named objects.
type Target struct {
	Impl any
	Open func(ctx context.Context, name string) (any, error)
}

// A Client makes calls.
type Client interface {
	Call(ctx context.Context, method string, args any, results []any) error
}

// Constructors are package do's. Its types are parameters here, since it
// imports this package.
type Constructors[Transport, ClientOption, Dispatcher, ServerOption, ObjectID any] struct {
	// Client takes a nil id unless it is to call an object.
	Client     func(t Transport, s *Service, id *ObjectID, opts []ClientOption) Client
	Dispatcher func(s *Service, target Target, l ledger.Ledger, opts []ServerOption) Dispatcher
	ObjectID   func(namespace, name string) ObjectID
}

// Do holds the [Constructors] once package do is initialized.
var Do any

// An Intake says how much of a call a dispatcher looks at, so that a server of
// another protocol need prepare no more.
type Intake struct {
	MaxRequestBytes int
	Headers         bool // user code is given them
}

// IntakeOf returns the intake of a *do.Dispatcher. Package do sets it.
var IntakeOf func(dispatcher any) Intake
