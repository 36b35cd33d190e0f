package flow

import (
	"fmt"
	"time"
)

// A history is what the records of a run add up to.
type history struct {
	seed    string
	began   time.Time
	steps   map[string]*step // by path
	order   []*step
	changes map[change]bool
}

// A change is a yes from [Changed], and the path of the step that it came before.
type change struct{ path, name string }

func newHistory() *history {
	return &history{steps: map[string]*step{}, changes: map[change]bool{}}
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
}

func (h *history) add(r record) error {
	switch r.Kind {
	case kindBegan:
		if h.seed == "" {
			h.seed, h.began = r.Seed, r.At
		}
	case kindChanged:
		h.changes[change{r.Step, r.Name}] = true
	case kindStopped:
	case kindOpened, kindPostponed, kindDone:
		s := h.steps[r.Step]
		if s == nil {
			s = &step{path: r.Step, name: r.Name, args: r.Args, key: r.Key}
			h.steps[r.Step], h.order = s, append(h.order, s)
		}
		s.add(r)
	default:
		return fmt.Errorf("the history is damaged: it has a record of the kind %q", r.Kind)
	}
	return nil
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
	case kindPostponed:
		if s.lastError = r.Error; !r.Doubt {
			s.inDoubtSince = time.Time{}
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
	if failed != nil {
		e.Error = failed.Text
	}
	return e
}
