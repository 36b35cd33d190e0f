package do_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dotest"
)

func TestObserver(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		var events []string
		note := func(parts ...any) { events = append(events, strings.TrimSpace(fmt.Sprintln(parts...))) }
		observer := do.WithObserver(do.Observer{
			Call: func(ctx context.Context, c do.CallInfo) (context.Context, func(do.CallResult)) {
				return ctx, func(r do.CallResult) { note("call", c, r.Attempts, r.Backoff > 0, r.Err) }
			},
			Attempt: func(ctx context.Context, a do.AttemptInfo) (context.Context, func(do.AttemptResult)) {
				a.Header.Set("Trace", fmt.Sprint("t", a.Number))
				return ctx, func(r do.AttemptResult) { note("attempt", a.Number, r.InDoubt, r.Replayed) }
			},
			Serve: func(ctx context.Context, s do.ServeInfo) (context.Context, func(do.ServeResult)) {
				return ctx, func(r do.ServeResult) { note("serve", s.Header.Get("Trace"), s.CallInfo, r.Ran, r.Replayed, r.Code) }
			},
		})
		d := dispatch(new(probe.Impl), observer)
		link := dotest.NewLink(func() *do.Dispatcher { return d }, observer)
		link.Inject(dotest.LoseReply)
		sendertest.Want(t, 1)(probe.NewProbeClient(link.Transport()).Stored(t.Context(), 0))
		answer(d, post("/invented/Name", "k", "{}", "Trace", "-"))
		if want := []string{
			"serve t1 probe.Probe.Stored true false", "attempt 1 true false",
			"serve t2 probe.Probe.Stored false true", "attempt 2 false true",
			"call probe.Probe.Stored 2 true <nil>",
			"serve - probe.Probe. false false unimplemented",
		}; !slices.Equal(events, want) {
			t.Errorf("got  %q\nwant %q", events, want)
		}
	})
}

func TestTheLogIsQuietOnSuccessAndKeepsSecrets(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		var log strings.Builder
		logger := do.WithLogger(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})))
		impl := new(probe.Impl)
		d := dispatch(impl, logger, do.WithCaller(func(_ context.Context, h http.Header) (string, error) {
			if h.Get("Authorization") != "secret token" {
				return "", errors.New("bad token " + h.Get("Authorization"))
			}
			return "a", nil
		}))
		token, hookErr := "secret token", error(nil)
		link := dotest.NewLink(func() *do.Dispatcher { return d }, logger, do.WithHeaders(func(_ context.Context, h http.Header) error {
			h.Set("Authorization", token)
			return hookErr
		}))
		call := func(id string) error {
			return sendertest.Err(probe.NewProbeClient(link.Transport(), do.MaxRetries(1)).Keyed(t.Context(), &probe.Order{ID: "secret " + id}))
		}
		equal(t, "the error", call("1"), nil)
		equal(t, "the log", log.String(), "")

		link.Inject(dotest.LoseReply)
		equal(t, "the error", call("2"), nil)
		impl.Do = func(ctx context.Context, _ int) (int, error) { return 0, do.TryAgain(errors.New(do.Key(ctx)), 0) }
		sendertest.WantClass(t, call("3"), do.ErrNotRun)
		impl.Do = func(context.Context, int) (int, error) { panic("boom\nlevel=FAKE") }
		sendertest.WantClass(t, call("4"), do.ErrOutcomeUnknown)
		token = "secret but wrong"
		sendertest.WantClass(t, call("5"), do.ErrNotRun)
		hookErr = errors.New("refreshing the secret")
		sendertest.WantClass(t, call("6"), do.ErrNotRun)

		for _, want := range []string{
			`level=INFO msg="dogen: retrying" service=probe.Probe method=Keyed attempt=2`,
			`level=WARN msg="dogen: call failed" service=probe.Probe method=Keyed attempts=2 in_doubt=false reason=unavailable gave_up=retries`,
			`level=WARN msg="dogen: attempt refused" service=probe.Probe method=Keyed code=unauthenticated`,
			`level=ERROR msg="dogen: panic" service=probe.Probe method=Keyed panic="boom\nlevel=FAKE"`,
		} {
			if !strings.Contains(log.String(), want) {
				t.Errorf("the log lacks %s", want)
			}
		}
		if strings.Contains(log.String(), "secret") || t.Failed() {
			t.Errorf("the log is:\n%s", &log)
		}
	})
}
