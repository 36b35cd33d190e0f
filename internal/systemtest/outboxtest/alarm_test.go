package outboxtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
)

func setAlarm(at time.Time) script {
	return func(ctx context.Context) error { return flow.SetAlarm(ctx, at) }
}

func (s *site) wantAlarm(t *testing.T, name string, want time.Time) {
	t.Helper()
	must(t, s.in(t.Context(), name, func(ctx context.Context) error {
		got, err := flow.GetAlarm(ctx)
		if !got.Equal(want.Truncate(time.Millisecond)) {
			t.Errorf("the alarm of %q is %v, want %v", name, got, want)
		}
		return err
	}))
}

func TestOnlyTheLastCommittedAlarmFiresAfterARestart(t *testing.T) {
	onBothStores(t, func(t *testing.T, ctx context.Context, where string) {
		const odd = "o'dd/\x00 é%41"
		now, far := time.Now(), time.Now().Add(time.Hour)
		s := newSite(t, where)
		for name, scripts := range map[string][]script{
			odd:        {setAlarm(now)},
			"advanced": {setAlarm(far), setAlarm(far), setAlarm(now)},
			"twice":    {setAlarm(now), setAlarm(now)},
			"put off":  {setAlarm(now), setAlarm(far)},
			"cleared":  {setAlarm(now), flow.ClearAlarm, flow.ClearAlarm},
			"kept":     {setAlarm(now)},
		} {
			for _, fn := range scripts {
				must(t, s.in(ctx, name, fn))
			}
		}
		for name, fn := range map[string]script{"kept": flow.ClearAlarm, "undone": setAlarm(now)} {
			wantError(t, s.in(ctx, name, func(ctx context.Context) error { return cmp.Or(fn(ctx), ErrDeclined) }), "declined")
		}
		s.wantAlarm(t, "put off", far)
		s.wantAlarm(t, "cleared", time.Time{})
		must(t, s.close())

		// An alarm has no caller, so neither of these may hold it up.
		s = newSite(t, where,
			do.WithCaller(func(context.Context, http.Header) (string, error) { return "", errors.New("who?") }),
			do.WithGuard(func(context.Context, do.Request) error { return errors.New("no") }))
		fired := make(chan string, 100)
		s.onAlarm = func(_ context.Context, name string) error {
			fired <- name
			return nil
		}
		must(t, s.engine.Launch())
		// No run is left of the alarms for later that were replaced.
		eventually(t, ctx, "all runs but one to end", func() bool { return len(s.runs(t, flow.Filter{Status: flow.Running})) == 1 })
		var got []string
		for range len(fired) {
			got = append(got, <-fired)
		}
		if slices.Sort(got); !slices.Equal(got, []string{"advanced", "kept", odd, "twice"}) {
			t.Errorf("these fired: %q", got)
		}
	})
}

func TestAnAlarmThatIsReplacedWhileItWaitsForTheObjectDoesNotFire(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	arrived := make(chan struct{}, 100)
	s := newSite(t, newDatabase(t), do.WithObserver(do.Observer{Serve: func(ctx context.Context, info do.ServeInfo) (context.Context, func(do.ServeResult)) {
		if info.Method == "Alarm" {
			arrived <- struct{}{}
		}
		return ctx, func(do.ServeResult) {}
	}}))
	s.onAlarm = func(context.Context, string) error {
		t.Error("the alarm fired")
		return nil
	}
	far := time.Now().Add(time.Hour)
	must(t, s.in(ctx, "ann", setAlarm(time.Now())))
	must(t, s.in(ctx, "ann", func(ctx context.Context) error {
		if err := s.engine.Launch(); err != nil {
			return err
		}
		select {
		case <-arrived:
		case <-ctx.Done():
		}
		return flow.SetAlarm(ctx, far)
	}))
	eventually(t, ctx, "the first run to end", func() bool { return len(s.runs(t, flow.Filter{Status: flow.Succeeded})) == 1 })
	s.wantAlarm(t, "ann", far)
}

func TestAnAlarmIsTriedUntilItCommitsAndMaySetTheNext(t *testing.T) {
	onBothStores(t, func(t *testing.T, ctx context.Context, where string) {
		s := newSite(t, where)
		far, proceed := time.Now().Add(time.Hour), make(chan struct{})
		var tries atomic.Int32
		s.onAlarm = func(ctx context.Context, _ string) error {
			if at, err := flow.GetAlarm(ctx); !at.IsZero() || err != nil {
				t.Errorf("inside Alarm the alarm is %v, %v", at, err)
			}
			err := flow.SetAlarm(ctx, far)
			select {
			case <-proceed:
			default:
				return errors.New("the printer is on fire")
			}
			if tries.Add(1) == 1 {
				panic("broken")
			}
			return err
		}
		must(t, s.in(ctx, "ann", setAlarm(time.Now())))
		id := s.runs(t, flow.Filter{})[0].ID
		must(t, s.engine.Launch())
		eventually(t, ctx, "the failure in the history", func() bool {
			history, err := s.engine.History(ctx, id)
			must(t, err)
			return slices.ContainsFunc(history, func(e flow.Entry) bool { return e.Name == "test.Account.Alarm" && strings.Contains(e.Error, "on fire") })
		})
		close(proceed)
		eventually(t, ctx, "the run to end", func() bool { return s.runs(t, flow.Filter{ID: id})[0].Status == flow.Succeeded })
		s.wantAlarm(t, "ann", far)
		next := s.runs(t, flow.Filter{Status: flow.Running})
		if tries.Load() != 2 || len(next) != 1 {
			t.Fatalf("%d tries left the runs %+v", tries.Load(), next)
		}

		// An operator can cancel it.
		must(t, s.engine.Cancel(ctx, next[0].ID))
		s.awaitIdle(t, ctx)
		s.wantAlarm(t, "ann", time.Time{})
		if tries.Load() != 2 {
			t.Error("the cancelled alarm fired")
		}
	})
}

func TestMisuseOfAlarmsIsNamed(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), newSite(t, newFile(t))
	wantError(t, flow.SetAlarm(ctx, time.Now()), "not that of a named object's method")
	wantError(t, s.in(ctx, "ann", setAlarm(time.Time{})), "flow.ClearAlarm")
	wantError(t, s.in(ctx, "ann", setAlarm(time.Now().AddDate(10000, 0, 0))), "cannot be stored")
	wantError(t, s.in(ctx, "deaf", setAlarm(time.Now())), "has no method Alarm")
	for want, d := range map[string]*do.Dispatcher{
		"has alarms already": s.objects,
		"without objects":    probe.NewProbeDispatcher(&probe.Impl{}, s.store),
	} {
		func() {
			defer func() { wantError(t, fmt.Errorf("%v", recover()), want) }()
			flow.RegisterAlarms(s.engine, d)
		}()
	}
}
