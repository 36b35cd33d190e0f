//go:build linux

package crashtest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
)

// What a duplicate gets once the owner of its key has stopped inside the method.
var takeoverCases = []takeoverCase{
	{"unmarked", Bank.Notify, do.ErrReplayed},
	{"replay=result", Bank.Charge, do.ErrOutcomeUnknown},
	{"retryable and replay=result", Bank.Quote, nil},
	{"transactional", Bank.Transfer, nil},
}

type takeoverCase struct {
	kind kind
	call func(Bank, context.Context, int) (string, error)
	want error // nil if the method runs again
}

// A scene is two servers on one store, the first of which is inside the method.
type scene struct {
	*rig
	takeoverCase
	owner, other *replica
	first        chan call // what the owner's caller is told
}

func (s *scene) holdFile() string { return s.effects + holdSuffix(s.owner.cmd.Process.Pid) }

func (s *scene) onSQLite() bool { return filepath.IsAbs(s.source) }

// forEachScene runs its cases at once, since they mostly wait for a lease.
func forEachScene(t *testing.T, test func(*scene)) {
	sources := map[string]func(*testing.T) string{
		"sqlite":   func(t *testing.T) string { return filepath.Join(t.TempDir(), "ledger.db") },
		"postgres": func(t *testing.T) string { return testserver.SharedPostgres(t).NewDatabase(t) },
		"mysql":    func(t *testing.T) string { return testserver.SharedMySQL(t).NewDatabase(t) },
		"valkey":   func(t *testing.T) string { return testserver.SharedValkey(t).NewDatabase(t) },
	}
	var all sync.WaitGroup
	for name, source := range sources {
		for _, c := range takeoverCases {
			if name == "valkey" && c.kind == transactional {
				continue
			}
			all.Go(func() {
				t.Run(name+"/"+string(c.kind), func(t *testing.T) { test(newScene(newRig(t, source(t), 2), c)) })
			})
		}
	}
	all.Wait()
}

func newScene(r *rig, c takeoverCase) *scene {
	s := &scene{rig: r, takeoverCase: c, owner: r.replicas[0], other: r.replicas[1], first: make(chan call, 1)}
	check(r.t, os.WriteFile(s.holdFile(), nil, 0o600))
	go func() { s.first <- s.ask(s.owner, do.MaxRetries(0)) }()
	for {
		info, err := os.Stat(s.effects)
		if check(r.t, err); info.Size() > 0 {
			return s
		}
		select {
		case c := <-s.first:
			r.t.Fatalf("the call ended before its method began: %v", c.err)
		case <-time.After(time.Millisecond):
		}
	}
}

func (s *scene) ask(r *replica, opts ...do.ClientOption) (c call) {
	transport := do.HTTP("http://" + r.addr)
	defer transport.Close()
	bank := NewBankClient(transport, append(opts, do.AttemptTimeout(time.Minute))...)
	c.token, c.err = s.call(bank, do.WithKey(s.t.Context(), "order-1"), held)
	return c
}

// duplicate asks the other server, and returns the token of a second run, if any.
func (s *scene) duplicate() string {
	c := s.ask(s.other)
	if failure, ok := errors.AsType[*do.Error](c.err); !errors.Is(c.err, s.want) || ok && failure.GaveUp != "" {
		s.t.Fatalf("the duplicate got %v, want %v as a final answer", c.err, s.want)
	}
	return c.token
}

func (s *scene) wantEffects(second string) {
	e, runs := s.gather(), 1
	if s.want == nil {
		runs = 2
	}
	if len(e.ran[held]) != runs {
		s.t.Errorf("the method ran as %v, want %d runs", e.ran[held], runs)
	}
	if s.kind == transactional && !slices.Equal(e.committed[held], []string{second}) {
		s.t.Errorf("committed %v, want only the second run, %s", e.committed[held], second)
	}
}

func TestTheOwnerIsKilledInsideTheMethod(t *testing.T) {
	forEachScene(t, func(s *scene) {
		s.owner.kill()
		if c := <-s.first; !errors.Is(c.err, do.ErrOutcomeUnknown) {
			s.t.Errorf("the first call got %v, want ErrOutcomeUnknown", c.err)
		}
		s.wantEffects(s.duplicate())
	})
}

func TestTheOwnerIsPausedPastItsLease(t *testing.T) {
	forEachScene(t, func(s *scene) {
		if s.onSQLite() && s.kind == transactional {
			s.t.Skip("a paused transaction keeps SQLite's one write lock, so nothing can replace it")
		}
		s.stopOwner()
		second := s.duplicate()
		check(s.t, os.Remove(s.holdFile()))
		s.owner.signal(syscall.SIGCONT)

		first, outcome := <-s.first, second
		if s.want != nil { // nobody replaced it
			check(s.t, first.err)
			outcome = first.token
		} else if first.err == nil {
			s.t.Errorf("the replaced owner reported %s, and the record has %s", first.token, second)
		}
		if s.kind != unmarked {
			if c := s.ask(s.other); c.err != nil || c.token != outcome {
				s.t.Errorf("a replay got %q, %v; want %s", c.token, c.err, outcome)
			}
		}
		s.wantEffects(second)
	})
}

// stopOwner holds SQLite's write lock meanwhile, so that the owner cannot be
// stopped with it in the middle of a renewal.
func (s *scene) stopOwner() {
	if s.onSQLite() {
		db, err := open(s.t.Context(), s.source)
		check(s.t, err)
		defer db.Close()
		tx, err := db.DB().Begin()
		check(s.t, err)
		defer func() { check(s.t, tx.Rollback()) }()
	}
	s.owner.signal(syscall.SIGSTOP)
	_, err := syscall.Wait4(s.owner.cmd.Process.Pid, nil, syscall.WUNTRACED, nil)
	check(s.t, err)
}
