package storetest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dogen/dogen/runtime/ledger"
)

// The sizes of the two ledgers that [Bench.Fullness] compares.
const (
	smallLedger = 100_000
	largeLedger = 10 * smallLedger
)

// A Store is the part of a ledger that a call without a duplicate uses.
type Store interface {
	Claim(context.Context, ledger.Claim) (ledger.Record, error)
	Finish(context.Context, ledger.Claim, []byte) error
}

// A Bench compares a store with a [Peer], and with itself.
type Bench struct {
	// Ledger and Peer each open an empty store of their own. exec runs SQL in it.
	Ledger func(*testing.B) (l Store, exec func(string) error)
	Peer   func(*testing.B) Store
	// Fill adds n finished records of chosen keys, like those that calls leave.
	Fill func(exec func(string) error, n int) error
}

// Run reports each ratio. One iteration is one round of both sides.
func (bench Bench) Run(b *testing.B) {
	for _, callers := range []int{64, 1} {
		b.Run(fmt.Sprint("callers=", callers), func(b *testing.B) {
			l, _ := bench.Ledger(b)
			compare(b, callers, l, bench.Peer(b), func() {})
		})
	}
	b.Run("full=10x", bench.Fullness)
}

// Fullness compares a ledger with one that holds a tenth as many records.
func (bench Bench) Fullness(b *testing.B) {
	large, execLarge := bench.Ledger(b)
	small, execSmall := bench.Ledger(b)
	Must(b, bench.Fill(execLarge, largeLedger))
	Must(b, bench.Fill(execSmall, smallLedger))
	compare(b, 64, large, small, func() {
		// The calls have random keys. Removing them keeps the sizes ten to one.
		const reset = "DELETE FROM dogen_records WHERE chosen = false"
		Must(b, errors.Join(execLarge(reset), execSmall(reset)))
	})
}

// compare has the two sides take short turns, so that other work on the machine
// falls on both alike. It reports the medians of the rounds.
func compare(b *testing.B, callers int, subject, peer Store, afterRound func()) {
	round := func() (subjectRate, peerRate float64) {
		defer afterRound()
		var s, p tally
		for range 10 {
			s.turn(b, callers, subject)
			p.turn(b, callers, peer)
		}
		return s.rate(), p.rate()
	}
	round() // opens connections and fills caches
	var subjects, peers, ratios []float64
	for b.Loop() {
		s, p := round()
		subjects, peers, ratios = append(subjects, s), append(peers, p), append(ratios, s/p)
	}
	b.ReportMetric(0, "ns/op")
	for unit, values := range map[string][]float64{"calls/s": subjects, "peer-calls/s": peers, "ratio": ratios} {
		slices.Sort(values)
		b.ReportMetric(values[len(values)/2], unit)
	}
}

type tally struct {
	calls atomic.Int64
	spent time.Duration
}

func (t *tally) rate() float64 { return float64(t.calls.Load()) / t.spent.Seconds() }

// turn makes calls for a while, each a claim and then a finish.
func (t *tally) turn(b *testing.B, callers int, s Store) {
	outcome := []byte(`{"result":{"id":"rcpt_0123456789","total":1999}}`)
	var wg sync.WaitGroup
	start := time.Now()
	for range callers {
		wg.Go(func() {
			for time.Since(start) < 100*time.Millisecond {
				c := NewClaim()
				record, err := s.Claim(b.Context(), c)
				if err == nil {
					err = s.Finish(b.Context(), c, outcome)
				}
				if err != nil || record.State != ledger.Yours {
					b.Errorf("a call is %v: %v", record.State, err)
					return
				}
				t.calls.Add(1)
			}
		})
	}
	wg.Wait()
	t.spent += time.Since(start)
}

// A Peer commits each write alone, to the same tables and as durably. It is as
// lean as that can be: one prepared statement for a write, no timeout, and no
// guard against a collector or an open transaction.
type Peer struct{ claim, finish *sql.Stmt }

// NewPeer prepares a peer's statements. now is SQL for the store's clock.
func NewPeer(b *testing.B, db *sql.DB, now string) *Peer {
	claim, err := db.Prepare(`INSERT INTO dogen_records (id, fingerprint, owner, chosen, date, lease)
		SELECT $1, $2, $3, $4, ` + now + `, ` + now + ` + $5 FROM dogen_horizons WHERE chosen = $4 AND horizon < $6 ON CONFLICT DO NOTHING`)
	Opened(b, claim, err)
	finish, err := db.Prepare("UPDATE dogen_records SET outcome = $1, lease = NULL WHERE id = $2 AND owner = $3 AND outcome IS NULL")
	return &Peer{claim, Opened(b, finish, err)}
}

// Claim creates a record.
func (p *Peer) Claim(ctx context.Context, c ledger.Claim) (ledger.Record, error) {
	err := changeOne(ctx, p.claim, c.ID[:], c.Fingerprint[:], int64(c.Owner), c.Chosen, c.Lease.Microseconds(), c.Stamp.UnixMicro())
	return ledger.Record{State: ledger.Yours}, err
}

// Finish stores an outcome.
func (p *Peer) Finish(ctx context.Context, c ledger.Claim, outcome []byte) error {
	return changeOne(ctx, p.finish, outcome, c.ID[:], int64(c.Owner))
}

func changeOne(ctx context.Context, stmt *sql.Stmt, args ...any) error {
	result, err := stmt.ExecContext(ctx, args...)
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); n != 1 {
		return errors.Join(errors.New("no row was written"), err)
	}
	return nil
}
