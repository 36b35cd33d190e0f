package mysql

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/ledger"
)

// commit applies a group with one statement for each kind of write. Each statement
// commits by itself, so a replica that is paused between two holds no lock. They run
// side by side, and so share the server's sync. If one fails, all the writes are made
// again, which they allow.
func (l *Ledger) commit(ctx context.Context, take func() []*sqlstore.Write, alone bool) error {
	var claims, changes, releases []*sqlstore.Write
	writes := sqlstore.OnePerRecord(take())
	// Two replicas then lock rows in the same order.
	slices.SortFunc(writes, func(a, b *sqlstore.Write) int { return bytes.Compare(a.Claim.ID[:], b.Claim.ID[:]) })
	for _, w := range writes {
		switch w.Op {
		case sqlstore.Claim:
			claims = append(claims, w)
		case sqlstore.Renew, sqlstore.Finish:
			changes = append(changes, w)
		case sqlstore.Release:
			releases = append(releases, w)
		}
	}
	if len(claims) == 0 || len(claims) == len(writes) {
		return errors.Join(l.apply(ctx, l.claim, claims, alone), l.apply(ctx, l.change, changes, alone), l.apply(ctx, l.release, releases, alone))
	}
	claimed := make(chan error)
	go func() { claimed <- l.apply(ctx, l.claim, claims, alone) }()
	return errors.Join(l.apply(ctx, l.change, changes, alone), l.apply(ctx, l.release, releases, alone), <-claimed)
}

// A try makes writes of one kind, and returns those that need another try.
type try func(context.Context, session, []*sqlstore.Write) (left []*sqlstore.Write, err error)

// apply tries until no write is left. Only a write that is alone waits out a lock.
func (l *Ledger) apply(ctx context.Context, once try, writes []*sqlstore.Write, alone bool) error {
	if len(writes) == 0 {
		return nil
	}
	return l.withConn(ctx, func(conn *sql.Conn) error {
		for len(writes) > 0 {
			left, err := once(ctx, conn, writes)
			if err == nil {
				writes = left
			} else if !alone || !hasCode(err, deadlock, lockTimeout, recordChanged) {
				return err
			}
		}
		return nil
	})
}

func idsOf(writes []*sqlstore.Write) []ledger.Digest {
	ids := make([]ledger.Digest, len(writes))
	for i, w := range writes {
		ids[i] = w.Claim.ID
	}
	return ids
}

// claim first tries to insert every record, which is all that most groups need.
// Otherwise it reads the records, decides, and writes on condition that nothing has
// changed. It returns the claims for which something had.
func (l *Ledger) claim(ctx context.Context, in session, claims []*sqlstore.Write) (left []*sqlstore.Write, err error) {
	if n, err := l.insert(claims, l.allAreNew(claims)).exec(ctx, in); err != nil && !hasCode(err, duplicateKey) {
		return nil, err
	} else if n > 0 {
		for _, w := range claims {
			w.Record = sqlstore.Created(w.Claim)
		}
		return nil, nil
	}
	v, err := l.look(ctx, in, idsOf(claims))
	if err != nil {
		return nil, err
	}
	var fresh []*sqlstore.Write
	var unconfirmed bool
	for i, w := range claims {
		var next step
		switch w.Record, next = v.decide(w.Claim, v.free[i] != '1'); next {
		case answer:
		case confirming:
			unconfirmed = true
		case inserting:
			fresh = append(fresh, w)
		case takingOver:
			if taken, err := v.takeOver(ctx, in, w.Claim, fmt.Sprintf("lease = %s + nullif(%d, 0)", now, w.Claim.Lease.Microseconds())); err != nil {
				return nil, err
			} else if !taken {
				left = append(left, w)
			}
		}
	}
	if len(fresh) > 0 {
		switch n, err := l.insert(fresh, fmt.Sprintf("(SELECT sum(horizon) FROM dogen_horizons LOCK IN SHARE MODE) = %d", v.random+v.chosen)).exec(ctx, in); {
		case err != nil && !hasCode(err, duplicateKey):
			return nil, err
		case n == 0:
			left = append(left, fresh...)
		default:
			unconfirmed = false // that commit has done as much
		}
	}
	if unconfirmed {
		err = l.confirm(ctx, in, v.location)
	}
	return left, err
}

// allAreNew returns a condition under which [Ledger.look] would have nothing to do,
// and no claim is stale or held by a transaction. It may be false of a group that is fine.
func (l *Ledger) allAreNew(claims []*sqlstore.Write) string {
	s := newStatement(unfit + " = 0 AND EXISTS (SELECT 1 FROM dogen_server WHERE id = 1 AND identity = CAST(" + l.identity + " AS binary) AND position >= ").int(l.position.Load()).sql(")")
	first, last, age := int64(math.MaxInt64), int64(0), int64(0)
	for _, w := range claims {
		c := &w.Claim
		if s.sql(" AND is_free_lock(").sql(l.recordLock(c.ID)).sql(")"); !c.Stamp.IsZero() {
			first, last, age = min(first, c.Stamp.UnixMicro()), max(last, c.Stamp.UnixMicro()), max(age, c.Age.Microseconds())
		}
	}
	s.sql(" AND (SELECT max(horizon + 0) FROM dogen_horizons LOCK IN SHARE MODE) < least(").int(first).sql(", " + now + " - ").int(age).
		sql(") AND " + now + " >= ").int(last - ledger.MaxAhead.Microseconds())
	return string(s.text)
}

// insert makes all of the records if the condition holds and none exists, and otherwise
// none. The condition locks the horizons until the commit. [Ledger.collect] raises a
// horizon before it deletes, so a claim finds either the old record or the new horizon.
func (l *Ledger) insert(claims []*sqlstore.Write, condition string) *statement {
	s := newStatement(`INSERT INTO dogen_records (id, fingerprint, owner, chosen, date, lease, label)
		WITH claims (id, fingerprint, owner, chosen, stamp, lease, label) AS (VALUES `)
	return list(s, claims, func(w *sqlstore.Write) {
		c := &w.Claim
		s.sql(l.row).bytes(c.ID[:]).sql(",").bytes(c.Fingerprint[:]).sql(",").int(sqlstore.Owner(*c)).sql(",").bool(c.Chosen).
			sql(",").int(c.Stamp.UnixMicro()).sql(",").int(c.Lease.Microseconds()).sql(",").bytes([]byte(c.Label)).sql(")")
	}).sql(") SELECT id, fingerprint, owner, chosen, greatest(stamp, " + now + "), " + now + ` + nullif(lease, 0), label
		FROM claims, (SELECT ` + condition + ` AS holds LIMIT 1) AS once WHERE holds`)
}

// pick writes an expression that is, for each row, the value of the write to that row.
func pick(s *statement, writes []*sqlstore.Write, value func(*sqlstore.Write)) *statement {
	if len(writes) == 0 {
		return s.sql("NULL")
	}
	s.sql("CASE id")
	for _, w := range writes {
		s.sql(" WHEN ").bytes(w.Claim.ID[:]).sql(" THEN ")
		value(w)
	}
	return s.sql(" END")
}

// whereOwned ends a statement about the unfinished records that the writes own.
func whereOwned(s *statement, writes []*sqlstore.Write) *statement {
	s.sql(" WHERE id IN (").ids(idsOf(writes)).sql(") AND outcome IS NULL AND " + unfit + " = 0 AND owner = ")
	return pick(s, writes, func(w *sqlstore.Write) { s.int(sqlstore.Owner(w.Claim)) })
}

// change renews and finishes. It reads only if some write did not find its record.
func (l *Ledger) change(ctx context.Context, in session, writes []*sqlstore.Write) (left []*sqlstore.Write, err error) {
	var renewals, finishes []*sqlstore.Write
	for _, w := range writes {
		if w.Matched = true; w.Op == sqlstore.Renew {
			renewals = append(renewals, w)
		} else {
			finishes = append(finishes, w)
		}
	}
	// On a small table the server would rather scan, and so wait for every transaction's row.
	s := newStatement("UPDATE dogen_records FORCE INDEX (PRIMARY) SET lease = ")
	pick(s, renewals, func(w *sqlstore.Write) { s.sql(now + " + ").int(w.Claim.Lease.Microseconds()) })
	if len(finishes) > 0 {
		pick(s.sql(", outcome = "), finishes, func(w *sqlstore.Write) { s.bytes(w.Outcome) }).sql(", label = if(outcome IS NULL, label, NULL)")
	}
	if n, err := whereOwned(s, writes).exec(ctx, in); err != nil || n == len(writes) {
		return nil, err
	}

	v, err := l.look(ctx, in, idsOf(writes))
	if err != nil {
		return nil, err
	}
	for _, w := range writes {
		row := v.rows[w.Claim.ID]
		owned := row.Owner.Valid && row.Owner.Int64 == sqlstore.Owner(w.Claim)
		if w.Matched = owned && row.Finished && w.Op == sqlstore.Finish; owned && !row.Finished {
			left = append(left, w)
		}
	}
	return left, l.confirm(ctx, in, v.location)
}

func (l *Ledger) release(ctx context.Context, in session, writes []*sqlstore.Write) (left []*sqlstore.Write, err error) {
	n, err := whereOwned(newStatement(deleteByID), writes).exec(ctx, in)
	if err == nil && n < len(writes) {
		_, err = l.look(ctx, in, nil) // fails if the cause was an unfit server
	}
	return nil, err
}

// deleteByID is the form of DELETE that takes an index hint.
const deleteByID = "DELETE dogen_records FROM dogen_records FORCE INDEX (PRIMARY)"
