package postgres

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dogen/dogen/internal/shared/failover"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/ledger"
)

// groupLockWait is long enough for another replica's group to commit. After it
// the group breaks up, and only the write that is blocked goes on waiting.
const groupLockWait = 100 * time.Millisecond

func (l *Ledger) commit(ctx context.Context, take func() []*sqlstore.Write, alone bool) error {
	once := func(term *failover.Term, lockWait time.Duration) error {
		return l.update(ctx, term, func(b *pgx.Batch) {
			g := group{ledger: l, batch: b, setup: l.setupArgs(lockWait, l.core.Timeout)}
			g.style.labels = (*l.missing)[labelColumn] == nil
			g.queue(take())
		})
	}
	if alone {
		return l.guard.Run(ctx, func(term *failover.Term) error {
			return retryTransient(ctx, l.ledgerDB, func() error { return once(term, l.lockWait()) })
		})
	}
	return once(l.guard.Term(), groupLockWait)
}

// A group turns writes into a statement for each kind that there is.
//
// Groups cannot deadlock. Each makes its inserts first, in order of ID, and then
// changes only records that its own replica owns.
type group struct {
	ledger *Ledger
	batch  *pgx.Batch
	setup  []any // the arguments that each statement ends with
	style  paramStyle
	byID   map[ledger.Digest]*sqlstore.Write
}

func (g *group) queue(writes []*sqlstore.Write) {
	if g.style.single = len(writes) == 1; !g.style.single {
		g.batch.Queue(setupAndPlanQuery, g.setup...)
		g.setup = nil
	}
	g.byID = make(map[ledger.Digest]*sqlstore.Write, len(writes))
	var claims, changes, releases []*sqlstore.Write
	for _, w := range writes {
		if g.byID[w.Claim.ID] != nil {
			// A claim that is left unanswered goes on to read the record.
			w.RetryAlone = w.Op != sqlstore.Claim
			continue
		}
		g.byID[w.Claim.ID] = w
		switch w.Op {
		case sqlstore.Claim:
			claims = append(claims, w)
		case sqlstore.Renew, sqlstore.Finish:
			changes = append(changes, w)
		case sqlstore.Release:
			releases = append(releases, w)
		}
	}
	if len(claims) > 0 {
		g.queueClaims(claims)
	}
	if len(changes) > 0 {
		outcomes := values(g, changes, func(w *sqlstore.Write) []byte { return w.Outcome })
		g.queueWithSetup(changeRecords, values(g, changes, id), values(g, changes, owner), values(g, changes, lease), outcomes).
			Query(g.each(func(w *sqlstore.Write) { w.Matched = true }))
	}
	if len(releases) > 0 {
		g.queueWithSetup(releaseRecords, values(g, releases, id), values(g, releases, owner))
	}
}

func (g *group) queueClaims(claims []*sqlstore.Write) {
	slices.SortFunc(claims, func(a, b *sqlstore.Write) int { return bytes.Compare(id(a), id(b)) })
	fingerprints := values(g, claims, func(w *sqlstore.Write) []byte { return w.Claim.Fingerprint[:] })
	locks := values(g, claims, func(w *sqlstore.Write) int64 { return g.ledger.lockOf(w.Claim.ID) })
	labels := values(g, claims, func(w *sqlstore.Write) string { return w.Claim.Label })
	g.queueWithSetup(insertRecords, values(g, claims, id), fingerprints, values(g, claims, owner), values(g, claims, chosen), values(g, claims, stamp), values(g, claims, lease), locks, labels).
		Query(g.each(func(w *sqlstore.Write) { w.Record = sqlstore.Created(w.Claim) }))

	stamped := slices.DeleteFunc(claims, func(w *sqlstore.Write) bool { return w.Claim.Stamp.IsZero() })
	if len(stamped) == 0 {
		return
	}
	ages := values(g, stamped, func(w *sqlstore.Write) int64 { return w.Claim.Age.Microseconds() })
	var at int64
	g.batch.Queue(undoStale[g.style], values(g, stamped, id), values(g, stamped, chosen), values(g, stamped, stamp), ages, ledger.MaxAhead.Microseconds()).
		Query(g.each(func(w *sqlstore.Write) { w.Record = sqlstore.Stale(at) }, &at))
}

func (g *group) queueWithSetup(s statement, args ...any) *pgx.QueuedQuery {
	return g.batch.Queue(s[g.style], append(args, g.setup...)...)
}

// each reads rows that start with an ID, and calls f with the write for it.
func (g *group) each(f func(*sqlstore.Write), rest ...any) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		var id []byte
		_, err := pgx.ForEachRow(rows, append([]any{&id}, rest...), func() error {
			f(g.byID[ledger.Digest(id)])
			return nil
		})
		return err
	}
}

// lockOf returns the advisory lock that a transaction holds on a record.
func (l *Ledger) lockOf(id ledger.Digest) int64 {
	const mix = 0x9e3779b97f4a7c15
	return int64(binary.BigEndian.Uint64(id[:8])*mix^binary.BigEndian.Uint64(id[8:])) ^ int64(l.lockSpace)<<32
}

// values returns one field of the writes, as g's paramStyle passes it.
func values[T any](g *group, writes []*sqlstore.Write, field func(*sqlstore.Write) T) any {
	if g.style.single {
		return field(writes[0])
	}
	column := make([]T, len(writes))
	for i, w := range writes {
		column[i] = field(w)
	}
	return column
}

func id(w *sqlstore.Write) []byte   { return w.Claim.ID[:] }
func owner(w *sqlstore.Write) int64 { return sqlstore.Owner(w.Claim) }
func chosen(w *sqlstore.Write) bool { return w.Claim.Chosen }
func stamp(w *sqlstore.Write) int64 { return w.Claim.Stamp.UnixMicro() }
func lease(w *sqlstore.Write) int64 { return w.Claim.Lease.Microseconds() }
