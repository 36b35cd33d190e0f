package do_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/callerr"
)

func failingWith(err error) *probe.ProbeClient {
	return clientOver(func(context.Context, *do.Attempt) (*do.Reply, error) { return nil, err }, quick)
}

func returning(err error) *probe.Impl {
	return &probe.Impl{Do: func(context.Context, int) (int, error) { return 0, err }}
}

// otherCalls returns errors that came out of calls in which something used do.TryAgain.
func otherCalls(t *testing.T) map[string]error {
	again := do.TryAgain(errors.New("no token yet"), 0)
	hook := do.WithHeaders(func(context.Context, http.Header) error { return again })
	hooked := sendertest.Err(probe.NewProbeClient(do.InProcess(dispatch(new(probe.Impl)), hook)).Once(t.Context(), 0))
	plain := sendertest.Err(failingWith(do.NotSent(errBroken)).Once(t.Context(), 0))

	// As after var ErrBusy = do.TryAgain(…) in an interface's package. A history restores errors so too.
	declarations := []callerr.Declaration{{Name: "ErrBusy", Sentinel: again}}
	described, _ := callerr.Describe(again, declarations)
	restored := callerr.Restore(again.Error(), described, declarations)
	equal(t, "a restored sentinel matches", errors.Is(restored, again), true)

	return map[string]error{
		"a header hook's":       hooked,
		"joined second":         errors.Join(plain, hooked),
		"joined first":          errors.Join(hooked, plain),
		"wrapped twice":         fmt.Errorf("%w and %w", plain, fmt.Errorf("paying: %w", hooked)),
		"the failure's cause":   hooked.(*do.Error).Cause, //nolint:errorlint // a stub returns it bare
		"a sender's":            sendertest.Err(failingWith(do.NotSent(again)).Once(t.Context(), 0)),
		"a method's":            sendertest.Err(probe.NewProbeClient(do.InProcess(dispatch(returning(again))), quick).Once(t.Context(), 0)),
		"a plain request's":     sendertest.Err(fetch(t.Context(), nil, "POST", "http://127.0.0.1", nil, hook)),
		"a declared sentinel's": restored,
		"the same, wrapped":     callerr.Restore("paying: no token yet", described, declarations),
	}
}

func TestAnotherCallsTryAgainIsNotOurOwn(t *testing.T) {
	for name, passedOn := range otherCalls(t) {
		t.Run(name, func(t *testing.T) {
			impl := returning(passedOn)
			_, err := probe.NewProbeClient(do.InProcess(dispatch(impl)), quick).Once(t.Context(), 0)
			equal(t, "runs", impl.Runs(), 1)
			equal(t, "the method's error", fmt.Sprint(err), passedOn.Error())
			equal(t, "matches ErrNotRun", errors.Is(err, do.ErrNotRun), false)

			for code, option := range map[string]do.ServerOption{
				"forbidden":       do.WithGuard(func(context.Context, do.Request) error { return passedOn }),
				"unauthenticated": do.WithCaller(func(context.Context, http.Header) (string, error) { return "", passedOn }),
			} {
				_, err := probe.NewProbeClient(do.InProcess(dispatch(impl, option)), quick).Once(t.Context(), 0)
				_ = sendertest.WantFailure(t, err, code, 1)
			}
		})
	}
}

func TestAnotherCallsNotSentIsNotOurOwn(t *testing.T) {
	other := sendertest.Err(failingWith(do.NotSent(errBroken)).Once(t.Context(), 0))
	wrapped := sendertest.Err(failingWith(fmt.Errorf("dialing: %w", do.Refused(errBroken))).Once(t.Context(), 0))
	for name, err := range map[string]error{
		"its failure":          fmt.Errorf("fetching a token: %w", other),
		"its cause":            other.(*do.Error).Cause,   //nolint:errorlint // a stub returns it bare
		"its wrapped cause":    wrapped.(*do.Error).Cause, //nolint:errorlint // as above
		"one of several sends": errors.Join(do.NotSent(errBroken), errBroken),
	} {
		t.Run(name, func(t *testing.T) {
			sendertest.WantClass(t, sendertest.Err(failingWith(err).Once(t.Context(), 0)), do.ErrOutcomeUnknown, errBroken)
		})
	}
}

func TestOurOwnTryAgainBesideAnotherCall(t *testing.T) {
	for class, senderErr := range map[error]error{do.ErrNotRun: do.NotSent(errBroken), do.ErrOutcomeUnknown: errBroken} {
		other := sendertest.Err(failingWith(senderErr).Once(t.Context(), 0))
		for _, own := range []error{do.TryAgain(other, 0), errors.Join(other, do.TryAgain(nil, 0))} {
			impl := returning(own)
			sendertest.WantClass(t, sendertest.Err(probe.NewProbeClient(do.InProcess(dispatch(impl)), quick).Once(t.Context(), 0)), class)
			equal(t, "runs", impl.Runs(), 5)
		}
	}
}

func TestASendersMarks(t *testing.T) {
	for name, c := range map[string]struct {
		err      error
		attempts int
		least    time.Duration
	}{
		"NotSent":           {do.NotSent(errBroken), 5, 0},
		"NotSent with wait": {do.NotSent(do.TryAgain(errBroken, time.Second)), 5, 4 * time.Second},
		"Refused":           {do.Refused(errBroken), 1, 0},
		"Misconfigured":     {fmt.Errorf("sending: %w", do.Misconfigured(errBroken)), 1, 0},
	} {
		bubble(t, name, func(t *testing.T) {
			began := time.Now()
			err := sendertest.Err(failingWith(c.err).Once(t.Context(), 0))
			sendertest.WantClass(t, err, do.ErrNotRun, errBroken)
			_ = sendertest.WantFailure(t, err, "", c.attempts)
			equal(t, "seconds", time.Since(began).Truncate(time.Second), c.least)
		})
	}
	equal(t, "no error", errors.Join(do.NotSent(nil), do.Refused(nil), do.Misconfigured(nil)), nil)
}
