package stub

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/bridge"
)

// A Client is the inside of a generated client.
type Client struct{ client bridge.Client }

// NewClient returns a client of s.
func NewClient(t *do.Transport, s Service, opts []do.ClientOption) *Client {
	return &Client{construct.Client(t, s.erase(), nil, opts)}
}

// Call calls a method. Args points to a struct with one field per parameter,
// tagged with its name. Results are pointers, and stay zero on an error.
func (c *Client) Call(ctx context.Context, method string, args any, results ...any) error {
	return c.client.Call(ctx, method, args, results)
}

// A Namespace is the inside of a generated namespace.
type Namespace struct {
	transport *do.Transport
	service   *bridge.Service
	opts      []do.ClientOption
}

// NewNamespace returns the namespace of s's objects.
func NewNamespace(t *do.Transport, s Service, opts []do.ClientOption) *Namespace {
	return &Namespace{t, s.erase(), slices.Clone(opts)}
}

// GetByName returns a client of the named object.
func (n *Namespace) GetByName(name string, opts []do.ClientOption) *Client {
	return n.Get(n.IDFromName(name), opts)
}

// Get returns a client of an object. Its options beat the namespace's.
func (n *Namespace) Get(id do.ObjectID, opts []do.ClientOption) *Client {
	return &Client{construct.Client(n.transport, n.service, &id, slices.Concat(n.opts, opts))}
}

// IDFromName returns the id of the named object.
func (n *Namespace) IDFromName(name string) do.ObjectID {
	return construct.ObjectID(n.service.Name, name)
}

// NewUniqueID returns the id of an object whose name is 128 random bits.
func (n *Namespace) NewUniqueID() do.ObjectID { return n.IDFromName(rand.Text()) }
