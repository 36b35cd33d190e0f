package sendertest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/runtime/do"
)

// begin starts a call, and returns the channel that gets its error.
func begin(ctx context.Context, call func(context.Context, int) (int, error)) <-chan error {
	errs := make(chan error, 1)
	go func() { errs <- Err(call(ctx, 1)) }()
	return errs
}

func outlivesCaller(r *rig) {
	entered, release := r.block()
	c := r.start()
	ctx, leave := context.WithCancel(r.key("k"))
	errs := begin(ctx, c.Stored)
	claimed := <-entered
	// A retryable call that leaves with it shows when the server has noticed.
	witness := begin(ctx, c.Again)
	unclaimed := <-entered
	leave()
	WantClass(r, <-errs, do.ErrOutcomeUnknown, context.Canceled)
	<-witness
	if <-unclaimed.Done(); claimed.Err() != nil {
		r.Errorf("the claimed method's context ended: %v", claimed.Err())
	}
	release()
	Want(r, 1)(c.Stored(r.key("k"), 1))
	r.wantRuns(2)
}

func endsWithCaller(r *rig) {
	entered, _ := r.block()
	ctx, leave := context.WithCancel(r.Context())
	errs := begin(ctx, r.start().Again)
	method := <-entered
	leave()
	<-method.Done()
	WantClass(r, <-errs, do.ErrOutcomeUnknown, context.Canceled)
}

func deadlineTravels(r *rig) {
	r.impl.Do = func(ctx context.Context, _ int) (int, error) {
		deadline, ok := ctx.Deadline()
		if !ok {
			return -1, nil
		}
		return int(time.Until(deadline).Round(time.Hour).Hours()), nil
	}
	r.start()
	c := probe.NewProbeClient(r.dial(), do.AttemptTimeout(time.Hour))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Hour)
	defer cancel()
	for _, call := range []func(context.Context, int) (int, error){c.Once, c.Again, c.Stored} {
		Want(r, 5)(call(ctx, 0))
		Want(r, -1)(call(context.Background(), 0))
	}
}

func inheritsNothing(r *rig) {
	var c probe.Probe
	r.impl.Do = func(ctx context.Context, depth int) (int, error) {
		if depth == 0 {
			if do.Key(ctx) == "outer" {
				return 0, errors.New("the inner call has the outer call's key")
			}
			return 0, nil
		}
		if do.Key(ctx) != "outer" {
			return 0, fmt.Errorf("the key is %q", do.Key(ctx))
		}
		return 0, errors.Join(Err(c.Once(ctx, 0)), Err(c.Once(ctx, 0)))
	}
	c = r.start()
	Want(r, 0)(c.Once(r.key("outer"), 1))
	r.wantRuns(3)
}

func overload(r *rig) {
	r.server = []do.ServerOption{do.MaxInFlight(1)}
	entered, release := r.block()
	c := r.start()
	errs := begin(r.Context(), c.Once)
	<-entered
	err := Err(c.Once(r.key("k"), 1))
	WantClass(r, err, do.ErrNotRun, do.ErrOverloaded)
	WantFailure(r, err, "overloaded", 1)
	release()
	Want(r, 0)(0, <-errs)
	Want(r, 1)(c.Once(r.key("k"), 1))
}

func slowCall(r *rig) {
	entered, release := r.block()
	c := r.start()
	errs := begin(r.Context(), c.Once)
	<-entered
	if _, _, err := c.Echo(r.Context(), probe.Values{}, 0); err != nil {
		r.Error(err)
	}
	release()
	Want(r, 0)(0, <-errs)
}

func shutdown(r *rig) {
	entered, release := r.block()
	c := r.start()
	errs := begin(r.Context(), c.Once)
	<-entered
	expired, cancel := context.WithCancel(r.Context())
	cancel()
	if err := r.dispatcher.Shutdown(expired); !errors.Is(err, context.Canceled) {
		r.Errorf("Shutdown returned %v while a call was running", err)
	}
	WantClass(r, Err(c.Once(r.Context(), 2)), do.ErrNotRun)
	release()
	Want(r, 0)(0, r.dispatcher.Shutdown(r.Context()))
	Want(r, 0)(0, <-errs)
	r.wantRuns(1)
}
