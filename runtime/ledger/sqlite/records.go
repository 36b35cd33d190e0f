package sqlite

import (
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/ledger"
)

// statements runs SQL in a transaction that holds the file's write lock. None
// of it can wait, so it takes no context, which would cost a goroutine each.
type statements interface {
	Exec(query string, args ...any) (sql.Result, error)
	Query(query string, args ...any) (*sql.Rows, error)
}

// records are the ledger's tables during one such transaction.
type records struct {
	statements
	labels   bool // labels are stored
	now      time.Time
	horizons map[bool]time.Time // by kind, once read
}

func newRecords(s statements) *records {
	// With no monotonic reading, which would hide a step of the clock from Claim.Date.
	return &records{statements: s, now: time.Now().Round(0)}
}

// change runs a statement, and reports whether it found a row.
func (r *records) change(query string, args ...any) (bool, error) {
	result, err := r.Exec(query, args...)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// get scans the first row of a query, and reports whether there was one.
func (r *records) get(targets []any, query string, args ...any) (bool, error) {
	rows, err := r.Query(query, args...)
	if err != nil {
		return false, err
	}
	defer rows.Close()
	if !rows.Next() {
		return false, rows.Err()
	}
	return true, rows.Scan(targets...)
}

func (r *records) apply(w *sqlstore.Write) (err error) {
	c := &w.Claim
	id, owner := c.ID[:], sqlstore.Owner(*c)
	switch w.Op {
	case sqlstore.Claim:
		w.Record, err = r.claim(*c)
	case sqlstore.Renew:
		w.Matched, err = r.change("UPDATE dogen_records SET lease = ? WHERE id = ? AND owner = ? AND outcome IS NULL",
			r.now.Add(c.Lease).UnixMicro(), id, owner)
	case sqlstore.Finish:
		const rest = "lease = NULL, outcome = coalesce(outcome, ?) WHERE id = ? AND owner = ?"
		query := "UPDATE dogen_records SET " + rest
		if r.labels {
			query = "UPDATE dogen_records SET label = NULL, " + rest
		}
		w.Matched, err = r.change(query, w.Outcome, id, owner)
	case sqlstore.Release:
		_, err = r.Exec("DELETE FROM dogen_records WHERE id = ? AND owner = ? AND outcome IS NULL", id, owner)
	}
	return err
}

func (r *records) claim(c ledger.Claim) (ledger.Record, error) {
	horizon, err := r.horizon(c.Chosen)
	if err != nil {
		return ledger.Record{}, err
	}
	now, date := r.now.UnixMicro(), c.Date(r.now).UnixMicro()
	lease := sql.NullInt64{Int64: now + c.Lease.Microseconds(), Valid: c.Lease != 0}
	if !c.IsStale(r.now, horizon) {
		const insert = "INSERT INTO dogen_records (id, fingerprint, owner, chosen, date, lease"
		query := insert + ") VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
		args := append(make([]any, 0, 7), c.ID[:], c.Fingerprint[:], sqlstore.Owner(c), c.Chosen, date, lease)
		if r.labels && c.Label != "" {
			query, args = insert+", label) VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", append(args, c.Label)
		}
		created, err := r.change(query, args...)
		if created || err != nil {
			return sqlstore.Created(c), err
		}
	}
	var row sqlstore.Row
	found, err := r.get(row.Targets(), "SELECT "+sqlstore.RowColumns+" FROM dogen_records WHERE id = ?", c.ID[:])
	if !found || err != nil {
		return sqlstore.Stale(now), err
	}
	record, takeOver := row.Answer(c, now)
	if takeOver {
		_, err = r.Exec("UPDATE dogen_records SET owner = ?, lease = ?, date = max(date, ?) WHERE id = ?",
			sqlstore.Owner(c), lease, date, c.ID[:])
	}
	return record, err
}

func (r *records) horizon(chosen bool) (time.Time, error) {
	if horizon, ok := r.horizons[chosen]; ok {
		return horizon, nil
	}
	var micros int64
	found, err := r.get([]any{&micros}, "SELECT horizon FROM dogen_horizons WHERE chosen = ?", chosen)
	if err != nil {
		return time.Time{}, err
	}
	if !found {
		return time.Time{}, errors.New("the ledger is corrupt: dogen_horizons has lost a row")
	}
	if r.horizons == nil {
		r.horizons = map[bool]time.Time{}
	}
	r.horizons[chosen] = time.UnixMicro(micros)
	return r.horizons[chosen], nil
}

// collectBytes bounds the outcomes in one batch, since SQLite reads every page
// that it frees.
const collectBytes = 16 << 20

// collect drops the oldest expired records of one kind.
func (r *records) collect(chosen bool, kept time.Duration) (more bool, err error) {
	const expired = "FROM dogen_records WHERE chosen = ?1 AND date < ?2 AND (lease IS NULL OR lease <= ?3)"
	now := r.now.UnixMicro()
	before := now - kept.Microseconds()
	rows, err := r.Query("SELECT date, coalesce(length(outcome), 0) "+expired+" ORDER BY date, rowid", chosen, before, now)
	if err != nil {
		return false, err
	}
	defer rows.Close()
	var n, bytes, newest int64
	for !more && rows.Next() {
		var size int64
		if err := rows.Scan(&newest, &size); err != nil {
			return false, err
		}
		n, bytes = n+1, bytes+size
		more = n == sqlstore.CollectLimit || bytes >= collectBytes
	}
	if err := errors.Join(rows.Err(), rows.Close()); err != nil || n == 0 {
		return false, err
	}
	if _, err := r.Exec("DELETE FROM dogen_records WHERE rowid IN (SELECT rowid "+expired+" ORDER BY date, rowid LIMIT ?4)", chosen, before, now, n); err != nil {
		return false, fmt.Errorf("dropping %d records: %w", n, err)
	}
	_, err = r.Exec("UPDATE dogen_horizons SET horizon = max(horizon, ?) WHERE chosen = ?", newest, chosen)
	return more, err
}
