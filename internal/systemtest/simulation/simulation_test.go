package simulation

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"testing/cryptotest"

	"go.uber.org/goleak"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/runtime/ledger"
)

var (
	calls     = flag.Int("calls", 10_000, "how many calls to simulate, 500 to a seed")
	firstSeed = flag.Uint64("seed", 1, "the first seed")
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// play runs the world of a seed. Keys and jitter come from crypto/rand.
func play(t *testing.T, seed uint64) (w *world) {
	t.Helper()
	cryptotest.SetGlobalRandom(t, seed)
	fakeclock.Test(t, func(*testing.T) { w = simulate(seed) })
	return w
}

func TestSimulation(t *testing.T) {
	seen, total := map[string]int{}, 0
	for seed := *firstSeed; total < *calls; seed++ {
		w := play(t, seed)
		if len(w.found) > 0 {
			t.Fatalf("violation in seed %d: %s\nTo see it again: go test ./internal/systemtest/simulation -run TestSimulation -seed %[1]d -calls %[3]d",
				seed, w.describe(w.found[0]), callsPerWorld)
		}
		total += w.calls
		for what, n := range w.seen {
			seen[what] += n
		}
	}
	t.Logf("%d calls, no violation", total)
	for _, what := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%9d  %s", seen[what], what)
	}
	if total < 10*callsPerWorld {
		return // a few worlds cannot be expected to hold everything
	}
	for _, what := range mustSee() {
		if seen[what] == 0 {
			t.Errorf("the simulation never came across this: %s", what)
		}
	}
}

func mustSee() []string {
	list := []string{string(strict), string(memory), string(cramped), fenced, contextEnded, takenOver, replayed, staleInDoubt, restamped, usedAfterAll}
	list = append(list, bothVersions, heldToOne, bothKeys)
	list = append(list, mustSettle...)
	list = append(list, failoverMustSee...)
	for _, f := range allFaults {
		list = append(list, string(f))
	}
	for _, e := range []ending{succeeded, declaredError, otherError, panicked, notRun, unknownRan, unknownNotRun} {
		list = append(list, string(e))
	}
	for _, cause := range causes {
		list = append(list, "cause: "+cause.Error())
	}
	for state := ledger.Yours; state <= ledger.Stale; state++ {
		list = append(list, "ledger answers "+state.String())
	}
	return list
}

func TestOneSeedGivesOneTrace(t *testing.T) {
	var previous []string
	for seed := range uint64(max(4, *calls/10/callsPerWorld)) {
		seed += *firstSeed
		first, second := traceOf(t, seed), traceOf(t, seed)
		if diff := firstDifference(first, second); diff != "" {
			t.Fatalf("two runs of seed %d differ: %s", seed, diff)
		}
		if firstDifference(first, previous) == "" {
			t.Fatalf("seed %d has the trace of the seed before it", seed)
		}
		previous = first
	}
}

// traceOf returns a seed's trace. The lines of one instant have no order.
func traceOf(t *testing.T, seed uint64) (lines []string) {
	for _, e := range play(t, seed).trace {
		lines = append(lines, e.String())
	}
	slices.Sort(lines)
	return lines
}

func firstDifference(a, b []string) string {
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return fmt.Sprintf("\n%v\n%v", a[i], b[i])
		}
	}
	if len(a) != len(b) {
		return fmt.Sprintf("%d lines, and %d", len(a), len(b))
	}
	return ""
}
