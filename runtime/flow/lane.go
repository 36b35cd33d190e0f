package flow

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// A lane is a sequence of steps on one goroutine: the orchestrator's own, or a
// branch of [All]. Each numbers its steps by itself, so their places do not depend
// on how the lanes interleave.
type lane struct {
	run       *run
	prefix    string // of its places, such as "4.2."
	goroutine string
	finished  bool // the history has all of its steps
	replaying atomic.Bool

	taken   int // steps
	ids     int // made since the last step
	now     time.Time
	changes map[string]bool
	inStep  bool
}

// laneOf returns the lane of ctx, which is nil outside a run and inside a [Step].
func laneOf(ctx context.Context) *lane {
	l, _ := scope.From(ctx).Orchestration.(*lane)
	return l
}

// start runs fn as the lane's code, and returns a channel that is closed after it.
func (l *lane) start(ctx context.Context, fn func(context.Context)) <-chan struct{} {
	s := *scope.From(ctx)
	s.Orchestration = l
	return inBackground(func() {
		l.goroutine = goroutineID()
		l.replaying.Store(l.inHistory())
		l.run.guard(func() {
			fn(scope.With(ctx, s))
			if s := l.run.history.steps[l.nextPlace()]; s != nil {
				l.abort(fmt.Errorf("the code returned before step %s, where the history has %s", s.place, s.name))
			}
		})
	})
}

// goroutineID tells goroutines apart. A flag would catch two of them only when
// they happen to overlap, and by then one has had its effect.
func goroutineID() string {
	var trace [40]byte
	id, _, _ := bytes.Cut(bytes.TrimPrefix(trace[:runtime.Stack(trace[:], false)], []byte("goroutine ")), []byte(" "))
	return string(id)
}

// enter comes before any use of the lane. It fails only on a goroutine that is not
// the lane's, which is not ours to end.
func (l *lane) enter(what string) error {
	if goroutineID() != l.goroutine {
		l.run.halt(fmt.Errorf("%s was called on a goroutine that its context does not belong to; "+
			"for concurrency use flow.All, and in a branch the context that it is given", what))
		return context.Cause(l.run.ctx)
	}
	l.exitIfHalted()
	if l.inStep {
		l.abort(fmt.Errorf("%s was called inside a flow.Step with the orchestrator's context; use the one that the step is given", what))
	}
	return nil
}

func (l *lane) exitIfHalted() {
	if l.run.ctx.Err() != nil {
		runtime.Goexit()
	}
}

// abort halts the run and ends the goroutine. Unlike an error or a panic, that
// cannot be swallowed. Deferred code still runs, and exits at its first step.
func (l *lane) abort(cause error) {
	l.run.halt(cause)
	runtime.Goexit()
}

func (l *lane) nextPlace() string { return l.prefix + strconv.Itoa(l.taken+1) }

// inHistory reports whether an earlier execution got further than this.
func (l *lane) inHistory() bool { return l.finished || l.run.history.steps[l.nextPlace()] != nil }

// take returns the lane's next step, after holding it against the history.
func (l *lane) take(name, args string) *step {
	place := l.nextPlace()
	s := l.run.history.steps[place]
	switch {
	case s == nil && l.finished:
		l.abort(fmt.Errorf("step %s: the code calls %s, where the history has the end of the branch", place, name))
	case s == nil:
		s = &step{place: place, name: name, args: args}
	case s.name != name:
		l.abort(fmt.Errorf("step %s: the code calls %s, where the history has %s", place, name, s.name))
	case s.args != args:
		l.abort(fmt.Errorf("step %s: the code calls %s with other arguments than in the history", place, name))
	default:
		l.run.matched()
	}
	l.taken, l.ids = l.taken+1, 0
	l.replaying.Store(l.inHistory())
	return s
}

// open records that s is about to be tried.
func (l *lane) open(s *step) {
	<-l.run.catchUp.Done()
	l.exitIfHalted()
	l.note(s, record{Kind: kindOpened, Name: s.name, Args: s.args, Key: s.key, Wake: s.wake})
}

// finish records the outcome of s.
func (l *lane) finish(s *step, outcome record) {
	outcome.Kind = kindDone
	l.note(s, outcome)
}

func (l *lane) note(s *step, r record) {
	r.Step = s.place
	s.add(l.write(r))
}

func (l *lane) write(r record) record {
	r, err := l.run.journal.write(r)
	if err != nil {
		l.abort(err)
	}
	return r
}

// pass moves the lane past s, which is done, and returns its outcome.
func (l *lane) pass(s *step) *record {
	l.exitIfHalted()
	l.advance(s.done.At)
	return s.done
}

func (l *lane) advance(to time.Time) {
	if to.After(l.now) {
		l.now = to
	}
}

// try calls the body of a step, with a context that ends with the run even if the
// orchestrator has detached ctx.
func (l *lane) try(ctx context.Context, body func(context.Context)) {
	ctx, cancel := within(ctx, l.run.ctx)
	defer cancel()
	l.inStep = true
	returned := l.run.guard(func() { body(ctx) })
	l.inStep = false
	if !returned {
		runtime.Goexit()
	}
}

// misfit stops the run over a recorded result that cannot be decoded.
func (l *lane) misfit(s *step, err error) {
	if err != nil {
		l.abort(fmt.Errorf("step %s: the result of %s does not fit the code: %w", s.place, s.name, err))
	}
}

// errorOf returns the recorded error of s. If the code no longer declares all that
// it matched, the orchestrator might take another branch, so the run stops.
func (l *lane) errorOf(s *step, declared []callerr.Declaration) error {
	for _, match := range s.done.Error.Matches {
		if !callerr.CanRestore(match, declared) {
			l.misfit(s, fmt.Errorf("its error %s is no longer declared, or has other fields", match.Name))
		}
	}
	return s.done.Error.restore(declared)
}

// Request implements [scope.Orchestration].
func (l *lane) Request(route string) (string, time.Time, error) {
	err := errors.New("the HTTP request " + route + " was made in an orchestrator, and a replay would repeat it; make it in a flow.Step")
	l.run.halt(err)
	return "", time.Time{}, err
}
