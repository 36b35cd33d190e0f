package mysql

import (
	"context"
	"errors"
	"time"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/ledger"
)

// A view is the ledger at one moment, as far as some records go.
type view struct {
	now            int64
	random, chosen int64 // the horizons
	rows           map[ledger.Digest]sqlstore.Row
	free           string // for each ID that was asked for, '1' unless a transaction holds it
	location
}

// look reads some records without locking them. Every decision starts here, so this
// is where a ledger that may have lost commits raises its horizons.
func (l *Ledger) look(ctx context.Context, in session, ids []ledger.Digest) (view, error) {
	for {
		v, err := l.read(ctx, in, ids)
		if err != nil || v.lastServer == v.server && l.loss(v.location) == "" {
			return v, err
		}
		if err := l.adopt(ctx, in, v.location); err != nil {
			return v, err
		}
	}
}

// read is look for a caller that must change nothing.
func (l *Ledger) read(ctx context.Context, in session, ids []ledger.Digest) (view, error) {
	// LIMIT makes the server work the inner row out once.
	s := newStatement("SELECT s.*, r.id, " + sqlstore.RowColumns + " FROM (SELECT " + unfit + " AS unfit, " + now + " AS now, " + l.identity + ` AS server,
		identity, position, r.horizon AS random, c.horizon AS chosen, concat(''`)
	for _, id := range ids {
		s.sql(",is_free_lock(").sql(l.recordLock(id)).sql(")")
	}
	s.sql(`) AS free FROM dogen_server, dogen_horizons AS r, dogen_horizons AS c WHERE id = 1 AND r.chosen = 0 AND c.chosen = 1 LIMIT 1) AS s
		LEFT JOIN dogen_records AS r ON `)
	if len(ids) == 0 {
		s.sql("false")
	} else {
		s.sql("r.id IN (").ids(ids).sql(")")
	}
	var (
		v     = view{rows: map[ledger.Digest]sqlstore.Row{}, location: location{seen: l.position.Load()}}
		fault int
		id    []byte
		row   sqlstore.Row
	)
	targets := append([]any{&fault, &v.now, &v.server, &v.lastServer, &v.position, &v.random, &v.chosen, &v.free, &id}, row.Targets()...)
	err := s.each(ctx, in, targets, func() {
		if id != nil {
			v.rows[ledger.Digest(id)] = row
		}
	})
	switch {
	case err != nil:
		return v, err
	case v.now == 0:
		return v, errors.New("the ledger is corrupt: dogen_horizons or dogen_server has lost a row")
	case fault != 0:
		return v, unfitErrors[fault]
	}
	return v, nil
}

// A step is what remains to be done before a claim gets its answer.
type step int

const (
	answer     step = iota // nothing
	confirming             // see [Ledger.confirm]
	inserting
	takingOver
)

// decide returns the answer to c. held says that another's transaction holds the ID.
// That may be running the method, unless the record is finished or taken.
func (v *view) decide(c ledger.Claim, held bool) (ledger.Record, step) {
	row, found := v.rows[c.ID]
	record, takeOver := row.Answer(c, v.now)
	horizon := v.random
	if c.Chosen {
		horizon = v.chosen
	}
	switch {
	case found && (record.State == ledger.Finished || record.State == ledger.Taken):
		return record, confirming
	case held || record.State == ledger.Running:
		return ledger.Record{State: ledger.Running, Fingerprint: record.Fingerprint}, answer
	case takeOver:
		return record, takingOver
	case found:
		return record, confirming
	case c.IsStale(time.UnixMicro(v.now), time.UnixMicro(horizon)):
		return sqlstore.Stale(v.now), answer
	}
	return sqlstore.Created(c), inserting
}

// takeOver passes c's record to c's owner and makes the further assignments, unless
// the record has changed since the view. It reports whether it did.
func (v *view) takeOver(ctx context.Context, in session, c ledger.Claim, assignments string) (bool, error) {
	row := v.rows[c.ID]
	n, err := newStatement("UPDATE dogen_records SET owner = ").int(sqlstore.Owner(c)).
		sql(", date = greatest(date, "+now+", ").int(c.Stamp.UnixMicro()).sql("), "+assignments).
		sql(" WHERE id = ").bytes(c.ID[:]).sql(" AND fingerprint = ").bytes(row.Fingerprint).sql(" AND owner = ").int(row.Owner.Int64).
		sql(" AND coalesce(lease, 0) = ").int(row.Lease.Int64).sql(" AND outcome IS NULL").exec(ctx, in)
	return n == 1, err
}
