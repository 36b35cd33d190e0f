package server

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/server/admit"
	"github.com/dogen/dogen/runtime/ledger"
)

// alarmTimeout bounds one try of an alarm, which has no caller to give it a deadline.
const alarmTimeout = 5 * time.Minute

// KeepAlarms puts keeper in the turn of every later call to an object. It returns
// false if there is a keeper already.
func (s *Server) KeepAlarms(keeper any) bool { return s.objects.alarms.CompareAndSwap(nil, keeper) }

// Alarm calls fn as a transactional method of an object, named Alarm. It returns nil
// only if the transaction committed. Each call has a new key, so fn must find out
// from the database whether it has committed before.
func (s *Server) Alarm(ctx context.Context, service, object string, fn func(ctx context.Context, instance any) error) error {
	a := &alarm{fn: fn}
	a.Target = message.Target{Service: service, Object: object, Method: "Alarm"}
	a.Observed, a.Stamp, a.Deadline, a.Header = a.Target, time.Now(), alarmTimeout, http.Header{}
	a.Key, a.Memory, a.own = message.RandomKey(), s.Hold(), true
	a.Policy = policy.Policy{Transactional: true, ReplayResult: true}
	defer a.Memory.Release()
	s.Serve(ctx, &a.Request, a)
	switch {
	case a.err != nil:
		return a.err
	case a.problem != nil:
		return errors.New(a.problem.Detail)
	}
	return nil
}

// An alarm is the [Handler] of a call that the server makes to one of its own objects.
type alarm struct {
	Request
	fn      func(ctx context.Context, instance any) error
	err     error // from fn, whose text do.HideErrors would keep out of problem
	problem *wire.Problem
}

func (a *alarm) Read() *wire.Problem                    { return nil }
func (a *alarm) Decode() (ledger.Digest, *wire.Problem) { return ledger.Digest{}, nil }
func (a *alarm) Args() map[string]any                   { return nil }

func (a *alarm) Invoke(ctx context.Context) admit.Result {
	if a.err = a.fn(ctx, a.Instance); a.err != nil {
		return a.Failure(wire.AfterRun(wire.MethodError, "the alarm failed"), true)
	}
	return admit.Result{Outcome: wire.Outcome{Status: http.StatusOK}}
}

func (a *alarm) Fail(p *wire.Problem) wire.Outcome {
	a.problem = p
	return wire.Outcome{Status: p.Status}
}

func (a *alarm) Reply(d admit.Decision) (status int, code string) {
	if d.Problem != nil {
		a.problem = d.Problem
	}
	if a.problem != nil {
		return a.problem.Status, a.problem.Code
	}
	return http.StatusOK, ""
}
