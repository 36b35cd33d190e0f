package storetest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dogen/dogen/runtime/ledger"
)

// A Store is the part of a ledger that a call without a duplicate uses.
type Store interface {
	io.Closer
	Claim(context.Context, ledger.Claim) (ledger.Record, error)
	Finish(context.Context, ledger.Claim, []byte) error
}

// A Bench compares a store with a [Peer], and with itself.
type Bench struct {
	// Ledger opens a new store that holds some finished records, and Peer an
	// empty one.
	Ledger func(b *testing.B, records int, opts ...ledger.Option) Ledger
	Peer   func(*testing.B) Store
}

// Run reports each ratio, as the median of the iterations.
func (bench Bench) Run(b *testing.B) {
	CompareCallers(b, func(b *testing.B) (subject, peer Store) { return bench.Ledger(b, 0), bench.Peer(b) })
	// Both grow by 100,000 records, so they average 1,000,000 and 100,000.
	b.Run("full=10x", func(b *testing.B) {
		compare(b, turns{n: 50, callers: 64, calls: 2000}, func() (Store, Store) {
			return bench.Ledger(b, 950_000), bench.Ledger(b, 50_000)
		})
	})
	// If collection keeps up, the ledger ends with 1 to 1.5 seconds' worth of records.
	b.Run("collecting", func(b *testing.B) {
		l := bench.Ledger(b, 0, ledger.Retention(time.Second, time.Hour))
		var t tally
		for b.Loop() {
			t.turn(b, turns{callers: 64, time: 8 * time.Second}, l)
		}
		var kept float64
		Must(b, l.DB().QueryRow("SELECT (max(date) - min(date)) / 1e6 FROM dogen_records").Scan(&kept))
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(t.rate(), "calls/s")
		b.ReportMetric(kept, "s-kept")
	})
}

// CompareCallers reports a store's ratio to a peer, with 64 callers and with one.
func CompareCallers(b *testing.B, open func(*testing.B) (subject, peer Store)) {
	for _, callers := range []int{64, 1} {
		b.Run(fmt.Sprint("callers=", callers), func(b *testing.B) {
			compare(b, turns{n: 40, callers: callers, time: 100 * time.Millisecond}, func() (Store, Store) { return open(b) })
		})
	}
}

// The two sides take short turns, so that other work on the machine falls on
// both alike. A turn is bounded by time or by calls.
type turns struct {
	n, callers int
	time       time.Duration
	calls      int64
}

func compare(b *testing.B, t turns, open func() (subject, peer Store)) {
	metrics := map[string][]float64{}
	for b.Loop() {
		subject, peer := open()
		var s, p, warmUp tally
		warmUp.turn(b, t, subject)
		warmUp.turn(b, t, peer)
		for range t.n {
			s.turn(b, t, subject)
			p.turn(b, t, peer)
		}
		for unit, value := range map[string]float64{"calls/s": s.rate(), "peer-calls/s": p.rate(), "ratio": s.rate() / p.rate()} {
			metrics[unit] = append(metrics[unit], value)
		}
		Must(b, errors.Join(subject.Close(), peer.Close()))
	}
	b.ReportMetric(0, "ns/op")
	for unit, values := range metrics {
		slices.Sort(values)
		b.ReportMetric(values[len(values)/2], unit)
	}
}

type tally struct {
	calls int64
	spent time.Duration
}

func (t *tally) rate() float64 { return float64(t.calls) / t.spent.Seconds() }

// turn makes calls, each a claim and then a finish.
func (t *tally) turn(b *testing.B, bounds turns, s Store) {
	outcome := []byte(`{"result":{"id":"rcpt_0123456789","total":1999}}`)
	var calls atomic.Int64
	var wg sync.WaitGroup
	start := time.Now()
	for range bounds.callers {
		wg.Go(func() {
			for time.Since(start) < bounds.time || calls.Load() < bounds.calls {
				calls.Add(1)
				c := NewClaim()
				record, err := s.Claim(b.Context(), c)
				if err == nil {
					err = s.Finish(b.Context(), c, outcome)
				}
				if err != nil || record.State != ledger.Yours {
					b.Errorf("a call is %v: %v", record.State, err)
					return
				}
			}
		})
	}
	wg.Wait()
	t.calls, t.spent = t.calls+calls.Load(), t.spent+time.Since(start)
}

// A Peer commits each write alone, to the same tables and as durably. It is as
// lean as that can be: one prepared statement for a write, no timeout, and no
// guard against a collector or an open transaction.
type Peer struct {
	io.Closer
	claim, finish *sql.Stmt
}

// NewPeer prepares a peer's statements. now is SQL for the store's clock.
func NewPeer(b *testing.B, db *sql.DB, now string) *Peer {
	return NewPeerOf(b, db, `INSERT INTO dogen_records (id, fingerprint, owner, chosen, date, lease)
		SELECT $1, $2, $3, $5, `+now+`, `+now+` + $4 FROM dogen_horizons WHERE chosen = $5 AND horizon < $6 ON CONFLICT DO NOTHING`,
		"UPDATE dogen_records SET outcome = $1, lease = NULL WHERE id = $2 AND owner = $3 AND outcome IS NULL")
}

// NewPeerOf is [NewPeer] for another dialect, whose parameters are in the same order.
func NewPeerOf(b *testing.B, db *sql.DB, claimSQL, finishSQL string) *Peer {
	claim, err := db.Prepare(claimSQL)
	Opened(b, claim, err)
	finish, err := db.Prepare(finishSQL)
	return &Peer{db, claim, Opened(b, finish, err)}
}

// Claim creates a record.
func (p *Peer) Claim(ctx context.Context, c ledger.Claim) (ledger.Record, error) {
	err := changeOne(ctx, p.claim, c.ID[:], c.Fingerprint[:], int64(c.Owner), c.Lease.Microseconds(), c.Chosen, c.Stamp.UnixMicro())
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
