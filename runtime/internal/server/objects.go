package server

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/scope"
	"github.com/dogen/dogen/runtime/internal/server/admit"
	"github.com/dogen/dogen/runtime/internal/server/objects"
)

// A chain names each waiting object by the start of a digest, in hex. The digest
// covers the host, since the same name on another server is another instance.
const (
	chainLinkBytes = 8
	maxChain       = 128 * (2*chainLinkBytes + len(","+scope.TransactionLink+","))
)

// An objectHost is the part of a server that keeps named objects.
type objectHost struct {
	id   string // random
	open func(ctx context.Context, name string) (any, error)
	pool *objects.Pool[any]

	alarms atomic.Value // see [Server.KeepAlarms]
}

// TransactionalObjectAge is the default of do.ObjectMaxAge for a service with a
// transactional method. Such an object cannot count on its memory anyway, so
// opening it again loses nothing. Any other object might.
const TransactionalObjectAge = 5 * time.Second

// HostObjects makes s serve the named objects of a service. It must come before
// the first request.
func (s *Server) HostObjects(service string, open func(ctx context.Context, name string) (any, error)) {
	s.objects = &objectHost{id: message.RandomKey(), open: open, pool: objects.NewPool(s.Objects, func(impl any) { s.closeObject(service, impl) })}
}

// CheckObject checks what a request says about objects.
func (s *Server) CheckObject(r *Request) *wire.Problem {
	switch {
	case len(r.Chain) > maxChain:
		return wire.BadRequestf("too many objects are waiting on this call")
	case s.objects == nil && r.Object != "":
		return wire.BadRequestf("%s is served here without objects, and the request names one", r.Service)
	case s.objects != nil:
		if err := wire.CheckName("object's name", r.Object); err != nil {
			return wire.BadRequestf("%v", err)
		}
	}
	return nil
}

// admitToObject waits for the object's turn, and admits the call while it has it.
// The wait comes first, so that a call which gives up has not used its key. A duplicate
// waits for the outcome without the turn, which its first arrival may need again.
func (s *Server) admitToObject(conn context.Context, r *Request, request *admit.Request) admit.Decision {
	link := wire.Hash(s.objects.id, r.Object)
	turn := &scope.Turn{Object: hex.EncodeToString(link[:chainLinkBytes]), Name: r.Object, Alarms: s.objects.alarms.Load()}
	if strings.Contains(r.Chain, turn.Object) {
		return admit.Decision{Problem: wire.BadRequestf("a cycle of calls: the object is itself waiting on this call")}
	}
	ctx := conn
	if !request.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(conn, request.Deadline)
		defer cancel()
	}
	call := objects.Call{request.Claim.ID, request.Claim.Fingerprint}
	if p := s.awaitFirstArrival(ctx, r, call); p != nil {
		return admit.Decision{Problem: p}
	}
	object, err := s.objects.pool.Acquire(ctx, r.Object, call)
	switch {
	case errors.Is(err, objects.ErrBusy):
		return admit.Decision{Problem: wire.NewProblem(wire.Overloaded, err.Error())}
	case err != nil:
		return admit.Decision{Problem: admit.CallerGone()}
	}
	defer object.Release()
	r.ctx.Scope.Turn = turn
	defer turn.Over.Store(true)

	if !request.Policy.Transactional {
		if p, _ := s.open(ctx, r, object); p != nil {
			return admit.Decision{Problem: p}
		}
		defer func() {
			if r.Ran && !r.returned {
				object.Close() // the panic may have left it half changed
			}
		}()
		return s.admitter.Admit(conn, request, func(ctx context.Context, tx *sql.Tx) admit.Result { return s.invoke(ctx, r, tx) })
	}
	// What an open object has read may be changed by another replica before the
	// transaction, and by a rollback after it.
	object.Close()
	defer object.Close()
	request.Claim.Object = wire.Hash(r.Service, r.Object)
	return s.admitter.Admit(conn, request, func(ctx context.Context, tx *sql.Tx) admit.Result {
		r.ctx.Scope.Tx = tx
		if p, err := s.open(ctx, r, object); p != nil {
			result := r.Failure(p, true)
			result.Err = err
			return result
		}
		return s.invoke(ctx, r, tx)
	})
}

// awaitFirstArrival treats the duplicate of the call that has the turn as a ledger
// would. In the queue it would give up on a first arrival that is merely slow.
func (s *Server) awaitFirstArrival(ctx context.Context, r *Request, call objects.Call) *wire.Problem {
	passed := s.objects.pool.Serving(r.Object, call)
	switch {
	case passed == nil || !r.Policy.UsesLedger():
		return nil
	case !r.Policy.ReplayResult:
		return admit.Taken()
	case r.Stamp.IsZero():
		return admit.InProgress()
	}
	select {
	case <-passed:
		return nil
	case <-ctx.Done():
		return admit.InProgress()
	}
}

// open sets the request's instance, or returns a problem and the error behind it.
func (s *Server) open(ctx context.Context, r *Request, object *objects.Object[any]) (p *wire.Problem, err error) {
	p = s.protect(ctx, r.Observed, wire.MethodError, func() error {
		r.Instance, err = object.Open(func() (any, error) {
			impl, err := s.objects.open(scope.With(ctx, r.ctx.Scope), r.Object)
			if impl == nil && err == nil {
				err = errors.New("the object's open function returned nil")
			}
			return impl, err
		})
		r.ctx.Scope.Turn.Instance = r.Instance
		return err
	})
	return p, err
}

// closeObject closes an object that is an [io.Closer].
func (s *Server) closeObject(service string, impl any) {
	closer, ok := impl.(io.Closer)
	if !ok {
		return
	}
	defer func() {
		if value := recover(); value != nil {
			s.logPanic(context.Background(), message.Target{Service: service, Method: "Close"}, value)
		}
	}()
	if err := closer.Close(); err != nil {
		s.ErrorLog().Error("dogen: closing an object failed", "service", service, "error", err)
	}
}
