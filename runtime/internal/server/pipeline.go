package server

import (
	"cmp"
	"context"
	"database/sql"
	"log/slog"
	"net/http"
	"time"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/inflight"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/scope"
	"github.com/dogen/dogen/runtime/internal/server/admit"
	"github.com/dogen/dogen/runtime/ledger"
)

// A Request is one attempt on its way through the pipeline.
type Request struct {
	// Attempt must be complete once [Handler.Read] returns. Its target and key
	// name the record.
	message.Attempt
	// Observed is the target as observers and the log see it. It holds no service
	// or method that the caller has invented.
	Observed message.Target
	Policy   policy.Policy
	// OwnKey is the key that the server takes from the arguments, if it does. It
	// names the record, and the key that a stub sent is claimed beside it.
	OwnKey string
	// Meaning may be set by [Handler.Decode]; see [admit.Request].
	Meaning ledger.Digest
	// Until, unless zero, is a deadline that the server's own middleware has set.
	Until time.Time
	// Shared, if set, is passed on to the calls that user code makes.
	Shared *retry.Shared
	// Memory counts what the request and its reply take. The front end grows it before
	// it reads or decodes, and releases it once the reply has gone.
	Memory inflight.Hold

	// Instance is set to the open object before [Handler.Invoke], if the server has objects.
	Instance any
	// Ran is set before [Handler.Invoke], which clears it if user code says that
	// it did nothing.
	Ran bool

	returned bool // Invoke neither panicked nor ended its goroutine
	own      bool // the server made the request itself, so it has no caller to identify or guard against
	handler  Handler
	ticket   *wire.Ticket  // set if the request is a settle
	ctx      scope.Context // the method's; its scope is filled in on the way there
}

// A Handler is a front end's part in serving one request. The pipeline calls its
// methods in this order. After a problem it skips to Reply.
type Handler interface {
	// Read reads and checks the rest of the request. It is called only when there
	// is room for one more call, and grows the request's Memory before it reads. So a
	// request which is refused takes no memory.
	Read() *wire.Problem
	// Decode decodes the arguments, and returns their fingerprint. It may run user
	// code, and may set the request's OwnKey.
	Decode() (ledger.Digest, *wire.Problem)
	// Args returns the arguments by name, for guards.
	Args() map[string]any
	// Invoke runs the method. It may panic.
	Invoke(ctx context.Context) admit.Result
	// Fail takes the place of an Invoke that panicked, or could not be reached after
	// the claim. It returns the outcome that stands for p.
	Fail(p *wire.Problem) wire.Outcome
	// Reply answers the caller, and returns the answer's HTTP status and the code of its
	// problem, if any. Without a problem or a replay in d, the answer is that of Invoke or Fail.
	Reply(d admit.Decision) (status int, code string)
}

// Serve answers a request. The context should end when the caller's connection
// does, which a claimed method outlives.
func (s *Server) Serve(ctx context.Context, r *Request, h Handler) {
	arrived := time.Now()
	ctx, done := s.observe(ctx, r)
	report := Report{Code: wire.Panic, Ran: true, Status: http.StatusInternalServerError} // stands if the goroutine ends, or the response is aborted
	defer func() { done(report) }()

	r.handler = h
	d := s.decide(ctx, r, arrived)
	status, code := h.Reply(d)
	report = Report{Code: code, Ran: r.Ran, Replayed: d.Replay != nil, Ledger: d.Ledger, Status: status}
}

// observe tells the observers that a request has arrived, and returns the func
// that tells them how it ended.
func (s *Server) observe(ctx context.Context, r *Request) (context.Context, func(Report)) {
	if len(s.OnServe) == 0 && s.Logger == nil {
		return ctx, func(Report) {}
	}
	observed, done := s.OnServe.Begin(ctx, Arrival{Target: r.Observed, Header: r.Header})
	return observed, func(report Report) {
		if report.Code != "" && report.Code != wire.NotRun && !report.Replayed && (!report.Ran || report.Code == wire.OutcomeUnknown) {
			s.Log(observed, slog.LevelWarn, "dogen: attempt refused", r.Observed, slog.String("code", report.Code), slog.Bool("ran", report.Ran))
		}
		done(report)
	}
}

func (s *Server) decide(ctx context.Context, r *Request, arrived time.Time) (d admit.Decision) {
	if d.Problem = s.admitter.Enter(); d.Problem != nil {
		return d
	}
	defer s.admitter.Leave()
	if d.Problem = r.handler.Read(); d.Problem != nil {
		return d
	}
	if d.Problem = s.identify(ctx, r); d.Problem != nil {
		return d
	}
	if r.ticket != nil {
		return s.settle(ctx, r, arrived)
	}
	fingerprint, p := s.decode(ctx, r)
	if p != nil {
		return admit.Decision{Problem: p}
	}
	sent := r.useOwnKey()
	if d.Problem = r.checkKey(); d.Problem != nil {
		return d
	}
	r.nameRecord()
	s.honourOnce(r)
	if d.Problem = s.guard(ctx, r); d.Problem != nil {
		return d
	}
	admission := r.admission(arrived, fingerprint)
	admission.Sent, admission.Claim.Label = sent, s.label(r)
	if d.Problem = s.placeRedo(ctx, r, &admission); d.Problem != nil {
		return d
	}
	if r.Policy.Transactional {
		return s.admitTransaction(ctx, r, &admission)
	}
	return s.admit(ctx, r, &admission)
}

// admit claims the request's key, runs the method, and records the outcome.
func (s *Server) admit(ctx context.Context, r *Request, a *admit.Request) admit.Decision {
	return s.admitter.AwaitOutcome(ctx, a, func() admit.Decision {
		if s.objects != nil {
			return s.admitToObject(ctx, r, a)
		}
		return s.admitter.Admit(ctx, a, func(ctx context.Context, tx *sql.Tx) admit.Result { return s.invoke(ctx, r, tx) })
	})
}

// Bypass is for a request that passes by the pipeline, since it may run twice.
// It returns the scope that the pipeline would give user code.
func (s *Server) Bypass(ctx context.Context, r *Request) (scope.Scope, *wire.Problem) {
	p := s.identify(ctx, r)
	r.nameRecord()
	return r.ctx.Scope, p
}

// identify starts the request's scope, and finds its caller. From here on user
// code runs, and none of the caller's own scope may reach it.
func (s *Server) identify(ctx context.Context, r *Request) *wire.Problem {
	r.ctx.Scope = scope.Scope{NoRetry: r.NoRetry, Chain: r.Chain, Shared: r.Shared}
	if s.Identify == nil || r.own {
		return nil
	}
	return s.protect(ctx, r.Observed, wire.Unauthenticated, func() (err error) {
		r.ctx.Scope.Caller, err = s.Identify(scope.With(ctx, r.ctx.Scope), r.Header)
		return err
	})
}

func (s *Server) decode(ctx context.Context, r *Request) (fingerprint ledger.Digest, p *wire.Problem) {
	panicked := s.protect(ctx, r.Observed, wire.BadRequest, func() error {
		fingerprint, p = r.handler.Decode()
		return nil
	})
	return fingerprint, cmp.Or(panicked, p)
}

func (r *Request) checkKey() *wire.Problem {
	if r.Key != "" {
		if err := wire.CheckName("key", r.Key); err != nil {
			return wire.BadRequestf("%v", err)
		}
	} else if r.Policy.UsesLedger() {
		return wire.BadRequestf("this request needs an Idempotency-Key header")
	}
	return nil
}

// nameRecord puts the key and the record's name into the scope.
func (r *Request) nameRecord() {
	if r.Key == "" {
		r.Key = message.RandomKey() // or all calls without a key would derive the same keys
	}
	r.ctx.Scope.Key, r.ctx.Scope.Record = r.Key, r.recordID()
}

func (r *Request) recordID() ledger.Digest {
	return wire.RecordID(r.ctx.Scope.Caller, r.Service, r.Object, r.Method, r.Key)
}

func (s *Server) guard(ctx context.Context, r *Request) *wire.Problem {
	if len(s.Guards) == 0 || r.own {
		return nil
	}
	return s.protect(ctx, r.Observed, wire.Forbidden, func() error {
		scoped, args := scope.With(ctx, r.ctx.Scope), r.handler.Args()
		if r.ticket != nil {
			args = nil
		}
		for _, guard := range s.Guards {
			if err := guard(scoped, r.Target, r.ctx.Scope.Caller, args); err != nil {
				return err
			}
		}
		return nil
	})
}

// admission returns what the admitter needs to know of the request.
func (r *Request) admission(arrived time.Time, fingerprint ledger.Digest) admit.Request {
	a := admit.Request{Policy: r.Policy, Arrived: arrived, Deadline: r.Until, Meaning: r.Meaning, Claim: ledger.Claim{
		ID:          r.ctx.Scope.Record,
		Fingerprint: fingerprint,
		Chosen:      r.Chosen || r.Stamp.IsZero(),
		Stamp:       r.Stamp,
		Age:         max(r.Age, 0),
	}}
	if caller := r.ctx.Scope.Caller; caller != "" && (a.Claim.Chosen || r.Redo > 0 || r.ticket != nil) { // their records are kept as chosen ones
		a.Claim.Caller = wire.Hash(caller)
	}
	if callers := arrived.Add(r.Deadline); r.Deadline != 0 && (r.Until.IsZero() || callers.Before(r.Until)) {
		a.Deadline = callers
	}
	return a
}

// invoke runs the method, and says what the ledger is to do about it.
func (s *Server) invoke(ctx context.Context, r *Request, tx *sql.Tx) (result admit.Result) {
	defer func() {
		if value := recover(); value != nil {
			s.logPanic(ctx, r.Observed, value)
			result = r.Failure(MethodPanicked(), tx != nil)
		}
	}()
	r.ctx.Context, r.ctx.Scope.Tx, r.Ran = ctx, tx, true
	result = r.handler.Invoke(&r.ctx)
	r.returned = true
	if t := r.ctx.Scope.Transaction; t != nil && t.KeepsWrites() {
		result.UndoWrites = false
	}
	return result
}

// Failure answers with a problem, and either frees the key or records the problem.
func (r *Request) Failure(p *wire.Problem, free bool) admit.Result {
	p.Released = free
	return admit.Result{Outcome: r.handler.Fail(p), Free: free, UndoWrites: true}
}
