// Package dispatch is the server pipeline's front end for generated services: it
// finds the method, decodes its JSON arguments, and encodes what it returns.
package dispatch

import (
	"context"
	"errors"
	"fmt"

	"github.com/dogen/dogen/runtime/internal/inflight"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/server"
	"github.com/dogen/dogen/runtime/internal/service"
	"github.com/dogen/dogen/runtime/ledger"
)

// A Dispatcher serves one service. do.Dispatcher is defined as this type, so it
// must export no field.
type Dispatcher struct {
	server  *server.Server
	service *service.Service
	impl    Implementation
}

// An Implementation is what a dispatcher serves: one value, or named objects.
type Implementation struct {
	Value any
	Open  func(ctx context.Context, name string) (any, error)
}

// New returns a dispatcher. It panics if the service cannot be served as asked.
func New(s *service.Service, impl Implementation, l ledger.Ledger, config server.Config) *Dispatcher {
	if err := errors.Join(config.Err, checkServable(s, impl, l)); err != nil {
		panic(fmt.Sprintf("dogen: cannot serve %s: %v", s.Name, err))
	}
	for _, m := range s.Methods {
		if m.Policy.Transactional && config.Objects.Age == 0 {
			config.Objects.Age = server.TransactionalObjectAge
		}
	}
	d := &Dispatcher{server: server.New(l, config, s.Errors), service: s, impl: impl}
	if impl.Open != nil {
		d.server.HostObjects(s.Name, impl.Open)
	}
	return d
}

func checkServable(s *service.Service, impl Implementation, l ledger.Ledger) error {
	if impl.Value == nil && impl.Open == nil {
		return errors.New("the implementation is nil")
	}
	_, transacts := l.(ledger.Transactor)
	for _, m := range s.Methods {
		switch {
		case l == nil && m.Policy.UsesLedger():
			return fmt.Errorf("%s needs a ledger, and it is nil", m.Name)
		case m.Policy.Transactional && !transacts:
			return fmt.Errorf("%s is //do:transactional, and a %T has no transactions; use the sqlite or postgres ledger", m.Name, l)
		}
	}
	return nil
}

// Config returns the dispatcher's settings, which must not be changed.
func (d *Dispatcher) Config() *server.Config { return &d.server.Config }

// Server returns the dispatcher's pipeline.
func (d *Dispatcher) Server() *server.Server { return d.server }

// Path returns the pattern to mount the dispatcher on.
func (d *Dispatcher) Path() string { return "/" + d.service.Name + "/" }

// Shutdown is [server.Server.Shutdown].
func (d *Dispatcher) Shutdown(ctx context.Context) error { return d.server.Shutdown(ctx) }

// Serve answers an attempt that has arrived whole.
func (d *Dispatcher) Serve(ctx context.Context, a message.Attempt) message.Reply {
	c := d.newCall(a)
	defer c.Memory.Release()
	c.uncounted = len(a.Body)
	d.server.Serve(ctx, &c.Request, c)
	return c.reply
}

// ServeHeld is [Dispatcher.Serve] for a transport that grew a hold before it read the
// body, and left the body out if that was refused. The hold then covers the reply too,
// until the transport releases it.
func (d *Dispatcher) ServeHeld(ctx context.Context, a message.Attempt, hold *inflight.Hold) message.Reply {
	c := d.newCall(a)
	c.Memory = *hold
	defer func() { *hold = c.Memory }()
	d.server.Serve(ctx, &c.Request, c)
	return c.reply
}
