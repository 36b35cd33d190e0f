package ledgertest

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A broken ledger is a sound one with one of its methods replaced.
type broken struct {
	*sqlite.Ledger
	fault
	first sync.Map // the first claim of each ID
}

type fault struct {
	claim    func(*broken, context.Context, ledger.Claim) (ledger.Record, error)
	finish   func(*broken, context.Context, ledger.Claim, []byte) error
	release  func(*broken, context.Context, ledger.Claim) error
	transact func(*broken, context.Context, ledger.Claim, func(*sql.Tx) ledger.Verdict) (ledger.Record, error)
}

func (b *broken) Claim(ctx context.Context, c ledger.Claim) (ledger.Record, error) {
	b.first.LoadOrStore(c.ID, c)
	if b.claim != nil {
		return b.claim(b, ctx, c)
	}
	return b.Ledger.Claim(ctx, c)
}

func (b *broken) Finish(ctx context.Context, c ledger.Claim, outcome []byte) error {
	if b.finish != nil {
		return b.finish(b, ctx, c, outcome)
	}
	return b.Ledger.Finish(ctx, c, outcome)
}

func (b *broken) Release(ctx context.Context, c ledger.Claim) error {
	if b.release != nil {
		return b.release(b, ctx, c)
	}
	return b.Ledger.Release(ctx, c)
}

func (b *broken) Transact(ctx context.Context, c ledger.Claim, run func(*sql.Tx) ledger.Verdict) (ledger.Record, error) {
	if b.transact != nil {
		return b.transact(b, ctx, c, run)
	}
	return b.Ledger.Transact(ctx, c, run)
}

// alter is a fault that changes each claim on its way in.
func alter(change func(*broken, *ledger.Claim)) fault {
	return fault{claim: func(b *broken, ctx context.Context, c ledger.Claim) (ledger.Record, error) {
		change(b, &c)
		return b.Ledger.Claim(ctx, c)
	}}
}

// overrule is a fault that changes each verdict.
func overrule(change func(*ledger.Verdict)) fault {
	return fault{transact: func(b *broken, ctx context.Context, c ledger.Claim, run func(*sql.Tx) ledger.Verdict) (ledger.Record, error) {
		return b.Ledger.Transact(ctx, c, func(tx *sql.Tx) ledger.Verdict {
			v := run(tx)
			change(&v)
			return v
		})
	}}
}

// looksThenInserts checks for a record and creates it in two steps. No claim takes
// the second step until two have taken the first, so the race always happens.
func looksThenInserts() fault {
	var looks atomic.Int32
	twoLooked := make(chan struct{})
	return fault{claim: func(b *broken, ctx context.Context, c ledger.Claim) (ledger.Record, error) {
		before, _ := b.Ledger.Claim(ctx, probe(c))
		if looks.Add(1) == 2 {
			close(twoLooked)
		}
		<-twoLooked
		record, err := b.Ledger.Claim(ctx, c)
		if before.State == ledger.Stale && record.State == ledger.Running {
			record.State = ledger.Yours
		}
		return record, err
	}}
}

// verdictOf runs a check, and returns its first complaint.
func verdictOf(t *testing.T, run func(*suite), f fault) string {
	j := &judge{TB: t}
	var wg sync.WaitGroup
	wg.Go(func() {
		run(&suite{TB: j, open: func(config Config) []ledger.Ledger {
			l, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "db"), ledger.Retention(config.Random, config.Chosen))
			if err != nil {
				t.Error(err)
				runtime.Goexit()
			}
			t.Cleanup(func() { l.Close() })
			return []ledger.Ledger{&broken{Ledger: l, fault: f}}
		}})
	})
	wg.Wait()
	return j.complaint
}

type judge struct {
	testing.TB
	once      sync.Once
	complaint string
}

func (j *judge) Errorf(format string, args ...any) {
	j.once.Do(func() { j.complaint = fmt.Sprintf(format, args...) })
}

func (j *judge) Fatalf(format string, args ...any) {
	j.Errorf(format, args...)
	runtime.Goexit()
}

func TestTheSuiteFailsBrokenLedgers(t *testing.T) {
	keepsNoHorizon := alter(func(b *broken, c *ledger.Claim) {
		if first, _ := b.first.Load(c.ID); c.Stamp != ancient && first.(ledger.Claim).Owner != c.Owner {
			c.Stamp = time.Time{}
		}
	})
	anyoneReleases := fault{release: func(b *broken, ctx context.Context, c ledger.Claim) error {
		_, err := b.DB().ExecContext(ctx, "DELETE FROM dogen_records WHERE id = ? AND outcome IS NULL", c.ID[:])
		return err
	}}
	for _, test := range []struct {
		flaw, check, complaint string
		fault                  fault
	}{
		{"ignores age", "Stamps", "whose age is older", alter(func(_ *broken, c *ledger.Claim) { c.Age = 0 })},
		{"keeps 63 bits of an owner", "Tokens", "one bit", alter(func(_ *broken, c *ledger.Claim) { c.Owner &^= 1 << 63 })},
		{"takes over unasked", "Linearizable", "no order", alter(func(_ *broken, c *ledger.Claim) { c.TakeOver = true })},
		{"has one kind", "ForgetsRandomKeys", "other kind", alter(func(_ *broken, c *ledger.Claim) { c.Chosen = false })},
		{"stores no lease", "Duplicates", "want running", alter(func(_ *broken, c *ledger.Claim) { c.Lease = 0 })},
		{"forgets in silence", "ForgetsChosenKeys", "forgotten call", keepsNoHorizon},
		{"forgets in silence", "RetriesRaceCollection", "may run again", keepsNoHorizon},
		{"lets anyone release", "Release", "stranger", anyoneReleases},
		{"lets anyone release", "TakeOver", "new owner", anyoneReleases},
		{"lets anyone release", "Linearizable", "no order", anyoneReleases},
		{"cuts outcomes short", "Outcomes", "65535 bytes", fault{finish: func(b *broken, ctx context.Context, c ledger.Claim, outcome []byte) error {
			return b.Ledger.Finish(ctx, c, outcome[:min(len(outcome), 65535)])
		}}},
		{"looks, and then inserts", "Copies", "copies may run", looksThenInserts()},
		{"keeps a failed method's writes", "TransactVerdicts", "left 1 effects", overrule(func(v *ledger.Verdict) { v.KeepWrites = true })},
		{"records every failure", "TransactLinearizable", "no order", overrule(func(v *ledger.Verdict) { v.Record = true })},
		{"hides a failed commit", "TransactWaywardMethods", "reported no error", fault{
			transact: func(b *broken, ctx context.Context, c ledger.Claim, run func(*sql.Tx) ledger.Verdict) (ledger.Record, error) {
				record, _ := b.Ledger.Transact(ctx, c, run)
				return record, nil
			},
		}},
	} {
		t.Run(test.check+" "+test.flaw, func(t *testing.T) {
			t.Parallel()
			check := checks[slices.IndexFunc(checks, func(c check) bool { return c.name == test.check })]
			if got := verdictOf(t, check.run, test.fault); !strings.Contains(got, test.complaint) {
				t.Errorf("the suite said %q, want a complaint about %q", got, test.complaint)
			}
		})
	}
}
