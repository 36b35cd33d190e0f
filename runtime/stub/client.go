package stub

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/client"
	"github.com/dogen/dogen/runtime/internal/service"
)

// A Client is the inside of a generated client.
type Client struct{ stub *client.Stub }

// NewClient returns a client of s.
func NewClient(t *do.Transport, s Service, opts []do.ClientOption) *Client {
	return newClient(t, s.erase(), "", opts, nil)
}

func newClient(t *do.Transport, s *service.Service, object string, opts []do.ClientOption, err error) *Client {
	if t == nil || (*client.Transport)(t).Config().NewError == nil {
		t, err = do.NewTransport(nil), errors.Join(errors.New("the transport is nil"), err)
	}
	return &Client{client.NewStub((*client.Transport)(t), s, object, client.Override(opts), err)}
}

// Call calls a method. Args points to a struct with one field per parameter,
// tagged with its name. Results are pointers, and stay zero on an error.
func (c *Client) Call(ctx context.Context, method string, args any, results ...any) error {
	return c.stub.Call(ctx, method, args, results)
}

// A Namespace is the inside of a generated namespace.
type Namespace struct {
	transport *do.Transport
	service   *service.Service
	opts      []do.ClientOption
}

// NewNamespace returns the namespace of s's objects.
func NewNamespace(t *do.Transport, s Service, opts []do.ClientOption) *Namespace {
	return &Namespace{t, s.erase(), slices.Clone(opts)}
}

// GetByName returns a client of the named object.
func (n *Namespace) GetByName(name string, opts []do.ClientOption) *Client {
	return newClient(n.transport, n.service, name, slices.Concat(n.opts, opts), wire.CheckName("object's name", name))
}

// Get returns a client of an object. Its options beat the namespace's.
func (n *Namespace) Get(id do.ObjectID, opts []do.ClientOption) *Client {
	var err error
	switch namespace, _, _ := strings.Cut(id.String(), "/"); namespace {
	case n.service.Name:
		return n.GetByName(id.Name(), opts)
	case "":
		err = errors.New("the object id is zero; get one from IDFromName or NewUniqueID")
	default:
		err = fmt.Errorf("the object id belongs to the namespace %q, not to %q", namespace, n.service.Name)
	}
	return newClient(n.transport, n.service, id.Name(), opts, err)
}

// IDFromName returns the id of the named object.
func (n *Namespace) IDFromName(name string) do.ObjectID {
	var id do.ObjectID
	_ = id.UnmarshalText([]byte(n.service.Name + "/" + url.PathEscape(name))) // well-formed, whatever the name
	return id
}

// NewUniqueID returns the id of an object whose name is 128 random bits.
func (n *Namespace) NewUniqueID() do.ObjectID { return n.IDFromName(rand.Text()) }
