//go:build linux

package crashtest

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/do"
)

// evidence is what the servers left behind: tokens by call, and the counters.
type evidence struct {
	ran       map[int][]string
	committed map[int][]string
	counts    map[string]int
}

func (r *rig) gather() evidence {
	t := r.t
	e := evidence{ran: map[int][]string{}, committed: map[int][]string{}, counts: map[string]int{}}
	var n int
	var token string

	text, err := os.ReadFile(r.effects)
	check(t, err)
	for line := range strings.Lines(string(text)) {
		_, err := fmt.Sscan(line, &n, &token)
		check(t, err)
		e.ran[n] = append(e.ran[n], token)
	}

	s, err := open(t.Context(), r.source)
	check(t, err)
	defer s.Close()
	if s.DB() == nil {
		return e
	}
	rows, err := s.DB().Query(`SELECT n, token FROM transfers`)
	check(t, err)
	defer rows.Close()
	for rows.Next() {
		check(t, rows.Scan(&n, &token))
		e.committed[n] = append(e.committed[n], token)
	}
	check(t, rows.Err())
	for _, name := range counters {
		check(t, s.DB().QueryRow(`SELECT value FROM counters WHERE name = '`+name+`'`).Scan(&n))
		e.counts[name] = n
	}
	return e
}

// judge first kills the servers, so that it sees only what they had made durable.
func (r *rig) judge() {
	for _, replica := range r.replicas {
		replica.kill()
	}
	e := r.gather()
	values := map[string][]int{}
	wrong := 0
	for n, c := range r.load.calls {
		r.seen[string(c.kind)+": "+c.ending()]++
		if c.kind == increment && c.err == nil {
			values[c.counter] = append(values[c.counter], c.value)
		}
		if c.kind == transactional && len(e.ran[n]) > 1 {
			r.seen["transactional: rolled back, and run again"]++
		}
		if failure, ok := errors.AsType[*do.Error](c.err); ok && failure.InDoubt && failure.Code == wire.Stale {
			r.seen["retries refused as stale"]++
		}
		if r.lossy && c.kind == transactional && c.err == nil && len(e.committed[n]) == 0 {
			r.seen["transactional: acknowledged, and lost with the primary"]++
		} else if fault := c.fault(n, e); fault != "" {
			r.t.Errorf("call %d (%s): %s. It returned %q, %v; ran as %v; committed as %v", n, c.kind, fault, c.token, c.err, e.ran[n], e.committed[n])
			if wrong++; wrong == 20 {
				r.t.FailNow()
			}
		}
	}
	for _, name := range counters {
		got := slices.Sorted(slices.Values(values[name]))
		if r.lossy && e.counts[name] <= len(got) {
			continue
		}
		if e.counts[name] != len(got) {
			r.t.Errorf("counter %s is %d after %d increments", name, e.counts[name], len(got))
		}
		for i, value := range got {
			if value != i+1 {
				r.t.Errorf("counter %s returned %d where %d was due", name, value, i+1)
				break
			}
		}
	}
	r.judgeSettlements(e)
	r.report()
}

func (c call) ending() string {
	switch {
	case c.err == nil:
		return "success"
	case errors.Is(c.err, do.ErrNotRun):
		return "ErrNotRun"
	case errors.Is(c.err, do.ErrOutcomeUnknown):
		return "ErrOutcomeUnknown"
	case errors.Is(c.err, ErrDeclined):
		return "declined"
	}
	return "the method's SQL failed"
}

// fault says how a call broke the promise, or is empty.
func (c call) fault(n int, e evidence) string {
	if c.kind == increment {
		if c.err != nil {
			return "it never got its outcome"
		}
		return ""
	}
	effects := e.ran[n]
	if c.kind == transactional {
		effects = e.committed[n]
	}
	switch {
	case len(effects) > 1:
		return "it took effect twice"
	case c.err == nil && !slices.Contains(effects, c.token):
		return "it was acknowledged, and its effect is missing"
	case c.kind == transactional && isDeclined(n) && len(effects) > 0:
		return "it was declined, and its write was kept"
	case errors.Is(c.err, do.ErrNotRun) && !c.route.repeats && len(e.ran[n]) > 0:
		return "it did not run, and its method was entered"
	case c.err == nil || len(effects) == 0 || errors.Is(c.err, do.ErrOutcomeUnknown):
		return ""
	case c.route.repeats && !errors.Is(c.err, ErrDeclined):
		return "" // one copy can be refused or rolled back, and another run
	}
	return "it failed for certain, and took effect"
}

// report also fails a run that proves nothing.
func (r *rig) report() {
	r.seen["retries"], r.seen["attempts answered from the ledger"] = int(r.load.retries.Load()), int(r.load.replays.Load())
	r.t.Logf("%d calls", len(r.load.calls))
	for _, what := range slices.Sorted(maps.Keys(r.seen)) {
		r.t.Logf("%7d  %s", r.seen[what], what)
	}
	if r.seen["retries"] == 0 {
		r.t.Error("no fault hit a call")
	}
	for _, k := range r.load.kinds {
		if made := len(r.load.calls) / len(r.load.kinds); r.seen[string(k)+": success"] < made/2 {
			r.t.Errorf("fewer than half of the %s calls succeeded", k)
		}
	}
}
