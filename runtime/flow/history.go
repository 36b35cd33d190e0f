package flow

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// A history is what the records of a run add up to.
type history struct {
	seed    string
	began   time.Time
	steps   map[string]*step // by path
	order   []*step
	changes map[change]bool
	input   json.RawMessage // of this round, if it is not the first

	// Messages, by id. These outlast a round.
	read      map[string]bool
	wrongType map[string]bool // they have stopped the run once
}

// A change is a yes from [Changed], and the path of the step that it came before.
type change struct{ path, name string }

func newHistory() *history {
	return &history{steps: map[string]*step{}, changes: map[change]bool{}, read: map[string]bool{}, wrongType: map[string]bool{}}
}

// A step is all that the records say of one path.
type step struct {
	path, name, args, key string

	began time.Time // zero if it has no record
	wake  time.Time
	// inDoubtSince is no later than the first try that may have run, if any may have.
	inDoubtSince time.Time
	lastError    *storedError
	done         *record
	notRun       map[string]record // of a [Step]: its calls that have not run, by key

	// Of a fork, whose branches count from 1.
	winner int
	starts map[int]time.Time
}

func (h *history) add(r record) error {
	switch r.Kind {
	case kindBegan:
		if h.seed == "" {
			h.seed, h.began = r.Seed, r.At
		}
	case kindChanged:
		h.changes[change{r.Step, r.Name}] = true
	case kindContinued:
		h.seed, h.began, h.input = r.Seed, r.At, r.Value
		h.steps, h.order, h.changes = map[string]*step{}, nil, map[change]bool{}
	case kindStopped:
	case kindOpened, kindPostponed, kindDone:
		s := h.steps[r.Step]
		if s == nil {
			s = &step{path: r.Step, name: r.Name, args: r.Args, key: r.Key}
			h.steps[r.Step], h.order = s, append(h.order, s)
		}
		s.add(r)
		h.noteMessages(r)
	default:
		return fmt.Errorf("the history is damaged: it has a record of the kind %q", r.Kind)
	}
	return nil
}

func (h *history) noteMessages(r record) {
	switch {
	case r.Message == "":
	case r.Kind == kindDone:
		h.read[r.Message] = true
	default:
		h.wrongType[r.Message] = true
	}
	for _, id := range r.Unread {
		delete(h.read, id)
	}
}

func (s *step) add(r record) {
	switch r.Kind {
	case kindOpened:
		if s.began.IsZero() {
			s.began, s.wake = r.At, r.Wake
		}
		if s.inDoubtSince.IsZero() || r.At.Before(s.inDoubtSince) {
			s.inDoubtSince = r.At
		}
		s.winner = cmp.Or(s.winner, r.Winner)
		if r.Branch != 0 {
			if s.starts == nil {
				s.starts = map[int]time.Time{}
			}
			s.starts[r.Branch] = r.At
		}
	case kindPostponed:
		if s.lastError = r.Error; !r.Doubt {
			s.inDoubtSince = time.Time{}
		}
		if r.Key != "" {
			if s.notRun == nil {
				s.notRun = map[string]record{}
			}
			s.notRun[r.Key] = r
		}
	case kindDone:
		s.done = &r
	}
}

func (s *step) entry() Entry {
	e := Entry{Step: s.path, Name: s.name, Key: s.key, Began: s.began}
	failed := s.lastError
	if s.done != nil {
		e.Ended, e.Result, failed = s.done.At, s.done.Value, s.done.Error
	}
	if s.winner != 0 {
		e.Result = fmt.Appendf(nil, `{"winner":%d}`, s.winner-1)
	}
	if failed != nil {
		e.Error = failed.Text
	}
	return e
}

// unreadEntries describes the messages that no step has read, the oldest first.
func (h *history) unreadEntries(messages []message) (entries []Entry) {
	slices.SortFunc(messages, func(a, b message) int { return a.At.Compare(b.At) })
	for _, m := range messages {
		e := Entry{Began: m.At, Ended: m.At, Result: m.Value}
		switch {
		case h.read[m.id] || m.Kind == kindDone:
			continue
		case m.Kind == kindSignal:
			e.Name = "unread signal " + m.Name
		case m.Kind == kindCancel:
			e.Name = "request to cancel"
		default:
			e.Name = "unreadable message"
		}
		if m.Error != nil {
			e.Error = m.Error.Text
		}
		entries = append(entries, e)
	}
	return entries
}
