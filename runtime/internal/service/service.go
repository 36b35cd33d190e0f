// Package service describes an annotated interface at run time, for stubs and
// dispatchers alike.
package service

import (
	"context"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/runtime/internal/callerr"
)

// A Service is an annotated interface with its Go types erased.
type Service struct {
	Name    string
	Methods map[string]*Method
	Errors  func() []callerr.Declaration
}

// A Method is one method of a service. Only a server has NewArgs and Invoke.
type Method struct {
	Name    string
	Policy  policy.Policy
	Key     string // the path that //do:key names
	NewArgs func() any
	Invoke  func(ctx context.Context, impl, args any) ([]any, error)

	// A method with a stream has InvokeStream in place of Invoke.
	StreamIn, StreamOut bool
	InvokeStream        func(ctx context.Context, impl, args any, streams *Streams) ([]any, error)
}

// Streams reports whether the method has a stream in either direction.
func (m *Method) Streams() bool { return m.StreamIn || m.StreamOut }
