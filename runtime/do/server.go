package do

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/server/admit"
	"github.com/dogen/dogen/runtime/ledger"
)

// A server is what a dispatcher and the middleware have in common.
type server struct {
	serverConfig
	admitter     *admit.Admitter
	declarations func() []callerr.Declaration
}

func newServer(l ledger.Ledger, config serverConfig, declarations func() []callerr.Declaration) *server {
	s := &server{serverConfig: config, declarations: declarations}
	s.admitter = admit.New(l, admit.Config{Lease: s.lease, MaxStored: s.maxStored, MaxInFlight: s.maxInFlight, Logger: s.errorLog})
	return s
}

// observeServe tells the observers that an attempt has arrived, and returns the
// func that tells them how it ended.
func (s *server) observeServe(ctx context.Context, info CallInfo, header http.Header) (context.Context, func(ServeResult)) {
	if len(s.onServe) == 0 && s.logger == nil {
		return ctx, func(ServeResult) {}
	}
	observed, done := observe(ctx, s.onServe, ServeInfo{CallInfo: info, Header: header})
	return observed, func(r ServeResult) {
		if r.Code != "" && !r.Replayed && (!r.Ran || r.Code == wire.OutcomeUnknown) {
			s.log(observed, slog.LevelWarn, "dogen: attempt refused", info, slog.String("code", r.Code), slog.Bool("ran", r.Ran))
		}
		done(r)
	}
}

// protect runs user code that comes before the method. It turns an error into a
// problem with the given code, and a panic into one that says that nothing ran.
func (s *server) protect(ctx context.Context, info CallInfo, code string, fn func() error) (p *wire.Problem) {
	defer func() {
		if value := recover(); value != nil {
			s.logPanic(ctx, info, value)
			p = wire.NewProblem(wire.Panic, "the server panicked before the method ran")
		}
	}()
	if err := fn(); err != nil {
		return s.problemOf(code, err, s.declarations())
	}
	return nil
}

func (s *server) logPanic(ctx context.Context, info CallInfo, value any) {
	s.errorLog().ErrorContext(ctx, "dogen: panic", "service", info.Service, "method", info.Method, "panic", fmt.Sprint(value), "stack", string(debug.Stack()))
}

func methodPanicked() *wire.Problem {
	return wire.AfterRun(wire.Panic, "the method panicked; the server's log has the details")
}

// caller returns who sent an attempt.
func (s *server) caller(ctx context.Context, a *Attempt) (caller string, p *wire.Problem) {
	if s.identify != nil {
		p = s.protect(ctx, a.CallInfo, wire.Unauthenticated, func() (err error) {
			caller, err = s.identify(ctx, a.Header)
			return err
		})
	}
	return caller, p
}

func (s *server) requestTooLarge() *wire.Problem {
	return badRequest("the request is over the limit of %d bytes", s.maxRequest).WithStatus(http.StatusRequestEntityTooLarge)
}

func badRequest(format string, args ...any) *wire.Problem {
	return wire.NewProblem(wire.BadRequest, fmt.Sprintf(format, args...))
}

// checkKey checks the key of a request that needs one.
func checkKey(key string) *wire.Problem {
	if key == "" {
		return badRequest("this request needs an Idempotency-Key header")
	}
	if err := wire.CheckName("key", key); err != nil {
		return badRequest("%v", err)
	}
	return nil
}

// admission returns what the admitter needs to know of an attempt.
func admission(a *Attempt, arrived time.Time, p policy.Policy, id, fingerprint ledger.Digest) admit.Request {
	r := admit.Request{Policy: p, Arrived: arrived, Claim: ledger.Claim{
		ID:          id,
		Fingerprint: fingerprint,
		Chosen:      a.Chosen || a.Stamp.IsZero(),
		Stamp:       a.Stamp,
		Age:         max(a.Age, 0),
	}}
	if a.Deadline != 0 {
		r.Deadline = arrived.Add(a.Deadline)
	}
	return r
}

func problemReply(p *wire.Problem) *Reply {
	return &Reply{Status: p.Status, Body: p.Encode(), RetryAfter: p.Pause(), code: p.Code}
}
