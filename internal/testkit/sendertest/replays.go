package sendertest

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/runtime/do"
)

func secondArrival(r *rig) {
	var replays atomic.Int64
	r.transport = []do.TransportOption{do.WithObserver(do.Observer{
		Attempt: func(ctx context.Context, _ do.AttemptInfo) (context.Context, func(do.AttemptResult)) {
			return ctx, func(result do.AttemptResult) {
				if result.Replayed {
					replays.Add(1)
				}
			}
		},
	})}
	c, ctx := r.start(), r.key("k")
	Want(r, 1)(c.Once(ctx, 0))
	WantClass(r, Err(c.Once(ctx, 0)), do.ErrOutcomeUnknown, do.ErrReplayed)
	WantClass(r, Err(c.Once(ctx, 1)), do.ErrNotRun, do.ErrKeyReused)
	Want(r, 2)(c.Again(ctx, 0))
	Want(r, 3)(c.Again(ctx, 0))
	Want(r, 4)(c.Stored(ctx, 0))
	Want(r, 4)(c.Stored(ctx, 0))
	WantClass(r, Err(c.Stored(ctx, 1)), do.ErrNotRun, do.ErrKeyReused)
	Want(r, 5)(c.Both(ctx, 0))
	Want(r, 5)(c.Both(ctx, 0))
	Want(r, 6)(c.Keyed(ctx, &probe.Order{ID: "o1"}))
	Want(r, 6)(c.Keyed(r.key("the directive wins"), &probe.Order{ID: "o1"}))
	Want(r, 7)(c.Keyed(ctx, &probe.Order{ID: "o2"}))
	Want(r, int64(3))(replays.Load(), nil)
}

func copiesAtOnce(r *rig) {
	c := r.start()
	var wg sync.WaitGroup
	var ran atomic.Int64
	for range 50 {
		wg.Go(func() {
			if _, err := c.Once(r.key("k"), 0); err == nil {
				ran.Add(1)
			} else if !errors.Is(err, do.ErrReplayed) {
				r.Error(err)
			}
		})
	}
	wg.Wait()
	Want(r, int64(1))(ran.Load(), nil)
	for range 50 {
		wg.Go(func() { Want(r, 2)(c.Stored(r.key("k"), 0)) })
	}
	wg.Wait()
	r.wantRuns(2)
}

// lostReply hangs up on each call's first attempt once its method is running.
func lostReply(r *rig) {
	hangUps, ended := make(chan context.CancelFunc, 1), make(chan struct{}, 1)
	r.transport = []do.TransportOption{do.WithObserver(do.Observer{
		Attempt: func(ctx context.Context, a do.AttemptInfo) (context.Context, func(do.AttemptResult)) {
			if a.Number > 1 {
				return ctx, nil
			}
			ctx, hangUp := context.WithCancel(ctx)
			hangUps <- hangUp
			return ctx, func(do.AttemptResult) { ended <- struct{}{} }
		},
	})}
	r.impl.Do = func(_ context.Context, n int) (int, error) {
		select {
		case hangUp := <-hangUps:
			hangUp()
			<-ended
		default:
		}
		return n, nil
	}
	c := r.start()
	err := Err(c.Once(r.Context(), 1))
	WantClass(r, err, do.ErrOutcomeUnknown, do.ErrReplayed)
	WantFailure(r, err, "replayed", 2)
	r.wantRuns(1)
	Want(r, 2)(c.Stored(r.Context(), 2))
	r.wantRuns(2)
	Want(r, 3)(c.Again(r.Context(), 3))
	r.wantRuns(4)
}

func tryAgain(r *rig) {
	r.impl.Do = func(_ context.Context, succeedAt int) (int, error) {
		if r.impl.Runs() < succeedAt {
			return 0, do.TryAgain(probe.ErrDeclined, time.Millisecond)
		}
		return r.impl.Runs(), nil
	}
	c := r.start()
	Want(r, 3)(c.Once(r.Context(), 3))
	err := Err(c.Stored(r.key("k"), 9))
	WantClass(r, err, do.ErrNotRun, probe.ErrDeclined)
	WantFailure(r, err, "unavailable", 5)
	Want(r, 9)(c.Stored(r.key("k"), 9))
}

func panics(r *rig) {
	r.impl.Do = func(context.Context, int) (int, error) { panic("a secret") }
	c := r.start()
	for _, call := range []func(context.Context, int) (int, error){c.Again, c.Stored, c.Stored} {
		err := Err(call(r.key("k"), 0))
		WantClass(r, err, do.ErrOutcomeUnknown)
		if WantFailure(r, err, "panic", 1); strings.Contains(err.Error(), "secret") {
			r.Errorf("the panic's text reached the caller: %v", err)
		}
	}
	r.wantRuns(2)
}

func callersApart(r *rig) {
	type userKey struct{}
	var banned atomic.Bool
	r.transport = []do.TransportOption{do.WithHeaders(func(ctx context.Context, h http.Header) error {
		if user, ok := ctx.Value(userKey{}).(string); ok {
			h.Set("Authorization", "Bearer "+user)
		}
		return nil
	})}
	r.server = []do.ServerOption{
		do.WithCaller(func(_ context.Context, h http.Header) (string, error) {
			if user, ok := strings.CutPrefix(h.Get("Authorization"), "Bearer "); ok {
				return user, nil
			}
			return "", errors.New("no token")
		}),
		do.WithGuard(func(_ context.Context, request do.Request) error {
			if banned.Load() && request.Caller == "a" && request.Method == "Stored" && request.Args["n"] == 7 {
				return probe.ErrDeclined
			}
			return nil
		}),
	}
	r.impl.Do = func(ctx context.Context, _ int) (int, error) { return len(do.Caller(ctx)), nil }
	c := r.start()
	as := func(user string) context.Context { return context.WithValue(r.key("k"), userKey{}, user) }
	for range 2 {
		Want(r, 1)(c.Stored(as("a"), 7))
		Want(r, 2)(c.Stored(as("bb"), 7))
	}
	err := Err(c.Stored(r.key("k"), 7))
	WantClass(r, err, do.ErrNotRun)
	WantFailure(r, err, "unauthenticated", 1)

	banned.Store(true)
	err = Err(c.Stored(as("a"), 7))
	WantClass(r, err, do.ErrNotRun, probe.ErrDeclined)
	WantFailure(r, err, "forbidden", 1)
	r.wantRuns(2)
}
