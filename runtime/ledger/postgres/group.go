package postgres

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dogen/dogen/internal/sqlstore"
	"github.com/dogen/dogen/runtime/ledger"
)

// groupLockWait is long enough for another replica's group to commit. After it
// the group breaks up, and only the write that is blocked goes on waiting.
const groupLockWait = 100 * time.Millisecond

func (l *Ledger) commit(ctx context.Context, take func() []*sqlstore.Write, alone bool) error {
	fill := func(b *pgx.Batch) { l.queueGroup(b, take()) }
	if alone {
		return l.updateAlone(ctx, fill)
	}
	return l.update(ctx, groupLockWait, fill)
}

// A group has at most one write for each record.
type group map[ledger.Digest]*sqlstore.Write

// queueGroup adds a statement for each kind of write that there is.
//
// Groups cannot deadlock. Each makes its inserts first, in order of ID, and then
// changes only records that its own replica owns.
func (l *Ledger) queueGroup(b *pgx.Batch, writes []*sqlstore.Write) {
	g := make(group, len(writes))
	var claims, changes, releases []*sqlstore.Write
	for _, w := range writes {
		if g[w.Claim.ID] != nil {
			// A claim that is left unanswered goes on to read the record.
			w.Skipped = w.Op != sqlstore.Claim
			continue
		}
		g[w.Claim.ID] = w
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
		l.queueClaims(b, g, claims)
	}
	if len(changes) > 0 {
		outcomes := column(changes, func(w *sqlstore.Write) []byte { return w.Outcome })
		b.Queue(changeRecords, column(changes, id), column(changes, owner), column(changes, lease), outcomes).
			Query(g.each(func(w *sqlstore.Write) { w.Matched = true }))
	}
	if len(releases) > 0 {
		b.Queue(releaseRecords, column(releases, id), column(releases, owner))
	}
}

// insertRecords passes over an ID that a transaction holds, rather than wait.
const insertRecords = `
INSERT INTO dogen_records (id, fingerprint, owner, chosen, date, lease)
SELECT id, fingerprint, owner, chosen, greatest(` + now + `, stamp), ` + now + ` + nullif(lease, 0)
FROM (SELECT unnest($1::bytea[]) AS id, unnest($2::bytea[]) AS fingerprint, unnest($3::bigint[]) AS owner, unnest($4::boolean[]) AS chosen,
	unnest($5::bigint[]) AS stamp, unnest($6::bigint[]) AS lease, unnest($7::bigint[]) AS lock) AS claims
WHERE pg_try_advisory_xact_lock_shared(lock)
ON CONFLICT DO NOTHING RETURNING id`

// undoStale is [ledger.Claim.IsStale] for the records just inserted. It has to
// be a later statement than the insert: if a collector's commit is what let the
// insert through, only a later snapshot shows the horizon that it raised.
const undoStale = `
DELETE FROM dogen_records WHERE xmin = pg_current_xact_id_if_assigned()::xid AND id = ANY (ARRAY(
	SELECT id FROM (SELECT unnest($1::bytea[]) AS id, unnest($2::boolean[]) AS chosen, unnest($3::bigint[]) AS stamp, unnest($4::bigint[]) AS age) AS claims
	WHERE stamp > ` + now + ` + $5 OR (least(stamp, ` + now + ` - age) > CASE WHEN chosen
		THEN (SELECT horizon FROM dogen_horizons WHERE chosen)
		ELSE (SELECT horizon FROM dogen_horizons WHERE NOT chosen) END) IS NOT TRUE
)) RETURNING id, ` + now

func (l *Ledger) queueClaims(b *pgx.Batch, g group, claims []*sqlstore.Write) {
	slices.SortFunc(claims, func(a, b *sqlstore.Write) int { return bytes.Compare(id(a), id(b)) })
	fingerprints := column(claims, func(w *sqlstore.Write) []byte { return w.Claim.Fingerprint[:] })
	locks := column(claims, func(w *sqlstore.Write) int64 { return l.lockOf(w.Claim.ID) })
	b.Queue(insertRecords, column(claims, id), fingerprints, column(claims, owner), column(claims, chosen), column(claims, stamp), column(claims, lease), locks).
		Query(g.each(func(w *sqlstore.Write) { w.Record = sqlstore.Created(w.Claim) }))

	stamped := slices.DeleteFunc(claims, func(w *sqlstore.Write) bool { return w.Claim.Stamp.IsZero() })
	if len(stamped) == 0 {
		return
	}
	ages := column(stamped, func(w *sqlstore.Write) int64 { return w.Claim.Age.Microseconds() })
	var at int64
	b.Queue(undoStale, column(stamped, id), column(stamped, chosen), column(stamped, stamp), ages, ledger.MaxAhead.Microseconds()).
		Query(g.each(func(w *sqlstore.Write) { w.Record = sqlstore.Stale(at) }, &at))
}

// mine is a record's place in the arrays. Unlike a join, it leaves the planner
// no choice to get wrong.
const mine = "[array_position($1, id)]"

// changeRecords finishes the records that are given an outcome, and renews the others.
const changeRecords = `
UPDATE dogen_records SET
	lease = CASE WHEN ($4::bytea[])` + mine + ` IS NULL THEN ` + now + ` + ($3::bigint[])` + mine + ` END,
	outcome = coalesce(outcome, ($4::bytea[])` + mine + `)
WHERE id = ANY ($1::bytea[]) AND owner = ($2::bigint[])` + mine + ` AND (outcome IS NULL OR ($4::bytea[])` + mine + ` IS NOT NULL)
RETURNING id`

const releaseRecords = `
DELETE FROM dogen_records WHERE id = ANY ($1::bytea[]) AND owner = ($2::bigint[])` + mine + ` AND outcome IS NULL`

// each reads rows that start with an ID, and calls f with the write for it.
func (g group) each(f func(*sqlstore.Write), rest ...any) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		var id []byte
		_, err := pgx.ForEachRow(rows, append([]any{&id}, rest...), func() error {
			f(g[ledger.Digest(id)])
			return nil
		})
		return err
	}
}

// lockOf returns the advisory lock that a transaction holds on a record.
func (l *Ledger) lockOf(id ledger.Digest) int64 {
	return int64(binary.BigEndian.Uint64(id[:8])*0x9e3779b97f4a7c15^binary.BigEndian.Uint64(id[8:])) ^ int64(l.space)<<32
}

func column[T any](writes []*sqlstore.Write, field func(*sqlstore.Write) T) []T {
	values := make([]T, len(writes))
	for i, w := range writes {
		values[i] = field(w)
	}
	return values
}

func id(w *sqlstore.Write) []byte   { return w.Claim.ID[:] }
func owner(w *sqlstore.Write) int64 { return sqlstore.Owner(w.Claim) }
func chosen(w *sqlstore.Write) bool { return w.Claim.Chosen }
func stamp(w *sqlstore.Write) int64 { return w.Claim.Stamp.UnixMicro() }
func lease(w *sqlstore.Write) int64 { return w.Claim.Lease.Microseconds() }
