package flow

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/internal/shared/retry"
)

// A message is a record that is sent to a run from outside: a signal, a request to
// cancel, or the end of a child. It is stored beside the history.
type message struct {
	record
	id     string // unique within its run
	loaded bool   // by some execution
}

// unkeyed begins the id of a message that nobody can send again.
const unkeyed = "-"

// An inbox holds the messages of a run for one execution.
type inbox struct {
	execution *execution
	// cancelled ends once the run has been asked to cancel. The orchestrator never
	// sees it: see [branch.applyCancel].
	cancelled context.Context
	cancel    context.CancelFunc
	announced atomic.Bool // a load is about to begin
	loading   sync.Mutex  // held by the load that an announcement began

	mu       sync.Mutex
	messages []message // the oldest first
	known    map[string]bool
	read     map[string]bool
	changed  chan struct{} // closed and replaced when there is more to take
}

func newInbox(r *execution) *inbox {
	in := &inbox{execution: r, known: map[string]bool{}, read: map[string]bool{}, changed: make(chan struct{})}
	in.cancelled, in.cancel = context.WithCancel(context.Background())
	return in
}

// open loads every message. The history tells which of them have been read.
func (in *inbox) open(h *history) error {
	in.mu.Lock()
	maps.Copy(in.read, h.read)
	in.mu.Unlock()
	r := in.execution
	return r.persist("reading messages", func() error { return in.load(true) })
}

func (in *inbox) load(all bool) error {
	r := in.execution
	messages, err := r.engine.backend.messages(r.ctx, r.id, all)
	if err != nil || len(messages) == 0 {
		return err
	}
	in.update(func() {
		for _, m := range messages {
			if m.Kind == kindCancel {
				in.cancel()
			} else if !in.known[m.id] {
				in.known[m.id], in.messages = true, append(in.messages, m)
			}
		}
		slices.SortStableFunc(in.messages, func(a, b message) int { return a.At.Compare(b.At) })
	})
	for _, m := range messages {
		if !m.loaded {
			// The message may end the run, and with it r.ctx. After a failure it is announced again.
			_ = r.engine.backend.markLoaded(r.engine.ctx, r.ownership, m.id)
		}
	}
	return nil
}

func (in *inbox) update(change func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	change()
	close(in.changed)
	in.changed = make(chan struct{})
}

// take marks the oldest unread message that is wanted as read, and returns it. If there
// is none, it returns a channel that is closed when there may be one.
func (in *inbox) take(wanted func(message) bool) (m message, changed <-chan struct{}) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, m := range in.messages {
		if !in.read[m.id] && wanted(m) {
			in.read[m.id] = true
			return m, nil
		}
	}
	return m, in.changed
}

// sentAt returns when the message that take would return was sent, or else zero.
func (in *inbox) sentAt(wanted func(message) bool) time.Time {
	in.mu.Lock()
	defer in.mu.Unlock()
	if i := slices.IndexFunc(in.messages, func(m message) bool { return !in.read[m.id] && wanted(m) }); i >= 0 {
		return in.messages[i].At
	}
	return time.Time{}
}

// await is take that waits. It reports false if ctx ends first.
func (in *inbox) await(ctx context.Context, wanted func(message) bool) (message, bool) {
	for ctx.Err() == nil {
		m, changed := in.take(wanted)
		if changed == nil {
			return m, true
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return message{}, false
}

func (in *inbox) putBack(ids []string) {
	in.update(func() {
		for _, id := range ids {
			delete(in.read, id)
		}
	})
}

func (in *inbox) readIDs() []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Collect(maps.Keys(in.read))
}

// announce has a run load its new messages, if this process is executing it.
func (e *Engine) announce(id string) {
	r := e.executionOf(id)
	if r == nil || r.inbox.announced.Swap(true) || !e.enter() {
		return
	}
	go func() {
		defer e.busy.Done()
		r.inbox.loading.Lock()
		defer r.inbox.loading.Unlock()
		r.inbox.announced.Store(false)
		_ = r.inbox.load(false) // the watch announces it until it succeeds
	}()
}

// send stores a message for a run, and spares a run in this process the wait for the watch.
func (e *Engine) send(ctx context.Context, id string, m message) error {
	if !e.enter() {
		return errClosed
	}
	defer e.busy.Done()
	ctx, cancel := withCancelFrom(ctx, e.ctx)
	defer cancel()
	err := e.backend.send(ctx, e.backend.db, id, m)
	if err == nil {
		e.announce(id)
	}
	return err
}

var persistBackoff = policy.Policy{Backoff: 50 * time.Millisecond, MaxBackoff: 5 * time.Second}

// persist repeats a use of the database until it succeeds, or the execution is halted.
func (r *execution) persist(what string, use func() error) error {
	for tries := 0; ; tries++ {
		err := use()
		if err == nil || r.ctx.Err() != nil {
			return context.Cause(r.ctx)
		}
		r.logger.Warn("dogen: waiting for the database", "while", what, "error", err.Error())
		retry.Sleep(r.ctx, retry.Jitter(persistBackoff.Ceiling(tries)))
	}
}
