package simulation

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var mutate = flag.Bool("mutate", false, "check that the simulation fails without each of dogen's safeguards")

// A mutation takes a safeguard out by replacing one piece of source text.
type mutation struct {
	name     string
	file     string // from the module's root
	old, new string
}

var mutations = []mutation{
	{"the horizon", "runtime/ledger/memory.go", "c.IsStale(now, time.UnixMicro(k.horizon))", "c.IsStale(now, time.Time{})"},
	{"the owner check", "runtime/ledger/memory.go", "ok && m.records.at(s).owner == c.Owner", "ok"},
	// The method runs while the ledger has not confirmed its claim.
	{"the claim before the run", "runtime/internal/server/admit/admit.go", "record, err := a.claim(ctx, c)\n",
		"record, err := a.claim(ctx, c)\nif err != nil { record, err = ledger.Record{State: ledger.Yours}, nil }\n"},
	{"the lasting doubt", "internal/shared/retry/retry.go", "r.InDoubt = r.InDoubt || ", "r.InDoubt = "},

	{"raising the horizon at a drop", "runtime/ledger/memory.go", "k.horizon = max(k.horizon, r.date)", ""},
	{"dating a record by its stamp", "runtime/ledger/ledger.go", "if c.Stamp.After(now) {", "if false {"},
	{"the age", "runtime/ledger/ledger.go", "min(stamp, at-c.Age.Microseconds())", "stamp"},
	{"keeping the stamp in doubt", "internal/shared/retry/retry.go", "if !r.InDoubt {\n", "if true {\n"},
	{"renewing the lease", "runtime/internal/server/admit/lease.go", "time.AfterFunc(0, l.renew)", "time.AfterFunc(time.Hour, l.renew)"},
	{"freeing a claim that never ran", "runtime/internal/server/admit/admit.go", "a.pending.add(pendingWrite{claim: c})", ""},

	{"confirming a row that was read", "internal/shared/failover/failover.go", "return g.db.Confirm(ctx, term)", "return nil"},
	{"raising the horizons after a failover", "internal/shared/failover/failover.go", `Adopt(ctx, s, loss != "")`, "Adopt(ctx, s, false)"},

	{"the stub's word that a call runs once", "runtime/internal/server/versions.go", "r.Once || ", ""},
	{"claiming the key that the stub sent", "runtime/internal/server/versions.go", "r.Key != r.OwnKey && ", "false && "},

	// A settle says "not run" and leaves the key free.
	{"the fence", "runtime/internal/server/admit/fence.go", "record, err := a.claimForSettle(ctx, c, estimated)\n",
		"record, err := a.claimForSettle(ctx, c, estimated)\nif record.State == ledger.Yours { _ = a.ledger.Release(ctx, c) }\n"},
	{"the horizon of a settle", "runtime/internal/server/admit/settle.go", "c.Age += time.Since(s.Arrived)", "c.Age, c.Stamp = 0, time.Now()"},
}

var verdictLine = regexp.MustCompile(`violation in seed .*`)

// Each mutant is built through an overlay, so the source on disk is not touched.
func TestMutations(t *testing.T) {
	for _, m := range mutations {
		t.Run("without "+m.name, func(t *testing.T) {
			overlay := m.overlay(t) // fails if the mutation no longer fits the source
			if !*mutate {
				t.Skip("builds the runtime again; run with -mutate")
			}
			cmd := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-count=1", "-run", "^TestSimulation$", ".", "-calls", "200000")
			out, _ := cmd.CombinedOutput() // a mutant that does not build fails too, so only the verdict counts
			verdict := verdictLine.Find(out)
			if verdict == nil {
				t.Fatalf("the judge found nothing:\n%s", out)
			}
			t.Logf("%s", verdict)
		})
	}
}

// overlay returns the path of a file for the go command's -overlay flag.
func (m mutation) overlay(t *testing.T) string {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	original, err := filepath.Abs(filepath.Join("..", "..", "..", m.file))
	check(err)
	source, err := os.ReadFile(original)
	check(err)
	if n := strings.Count(string(source), m.old); n != 1 {
		t.Fatalf("%s has %q %d times; bring the mutation up to date", m.file, m.old, n)
	}
	dir := t.TempDir()
	mutant, overlay := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json")
	check(os.WriteFile(mutant, []byte(strings.Replace(string(source), m.old, m.new, 1)), 0o600))
	text, err := json.Marshal(map[string]map[string]string{"Replace": {original: mutant}})
	check(err)
	check(os.WriteFile(overlay, text, 0o600))
	return overlay
}
