package sqlstore

import (
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/dogen/dogen/runtime/internal/store/claimstate"
	"github.com/dogen/dogen/runtime/ledger"
)

// Format is the version of the tables that this code reads and writes.
const Format = 1

// CheckFormat reads the answer to "SELECT version FROM dogen_format".
func CheckFormat(row *sql.Row) error {
	var version int
	switch err := row.Scan(&version); {
	case errors.Is(err, sql.ErrNoRows):
		return errors.New("the ledger is corrupt: dogen_format is empty")
	case err != nil:
		return err
	case version > Format:
		return fmt.Errorf("the ledger has format %d, which is newer than format %d; upgrade dogen", version, Format)
	case version < Format:
		return fmt.Errorf("the ledger is corrupt: there is no format %d", version)
	}
	return nil
}

// CountHorizons is a query that fails unless every column of a record exists,
// and whose answer goes to [CheckHorizons].
const CountHorizons = `SELECT count(horizon) FROM dogen_horizons WHERE NOT EXISTS (
	SELECT id, fingerprint, owner, chosen, date, lease, outcome FROM dogen_records WHERE false)`

// CheckHorizons refuses a ledger that has lost a table or a horizon. If they were
// created again, retries of forgotten calls would look like new calls.
func CheckHorizons(row *sql.Row) error {
	var n int
	if err := row.Scan(&n); err != nil {
		return fmt.Errorf("the ledger's tables cannot be read: %w", err)
	}
	if n != 2 {
		return fmt.Errorf("the ledger is corrupt: dogen_horizons has %d rows, not 2", n)
	}
	return nil
}

// A Row is a record as it is stored. Times are microseconds since 1970.
type Row struct {
	Fingerprint []byte
	// Owner is null while a transaction runs the method. If the method commits that
	// transaction itself, the record stays taken, and nobody can release it.
	Owner    sql.NullInt64
	Lease    sql.NullInt64
	Finished bool
	Outcome  []byte
}

// RowColumns selects what [Row.Targets] scans.
const RowColumns = "fingerprint, owner, lease, outcome IS NOT NULL, outcome"

// Targets returns the arguments of Scan for [RowColumns].
func (r *Row) Targets() []any {
	return []any{&r.Fingerprint, &r.Owner, &r.Lease, &r.Finished, &r.Outcome}
}

// Answer returns what c is told about the record. If takeOver is true, the store
// must make c the record's owner before it gives that answer.
func (r *Row) Answer(c ledger.Claim, now int64) (record ledger.Record, takeOver bool) {
	copy(record.Fingerprint[:], r.Fingerprint)
	record.State, takeOver = claimstate.Decide[ledger.State](claimstate.Facts{
		Finished: r.Finished, Leased: r.Lease.Valid, LeaseEnd: r.Lease.Int64, Now: now,
		SameOwner: r.Owner.Valid && r.Owner.Int64 == Owner(c), SameFingerprint: record.Fingerprint == c.Fingerprint, MayTakeOver: c.TakeOver,
	})
	if record.State == ledger.Finished {
		record.Outcome = r.Outcome
	}
	return record, takeOver
}

// Owner returns c's owner as it is stored: SQL has no unsigned integers.
func Owner(c ledger.Claim) int64 { return int64(c.Owner) }

// Created is the answer to a claim that made its record.
func Created(c ledger.Claim) ledger.Record {
	return ledger.Record{State: ledger.Yours, Fingerprint: c.Fingerprint}
}

// Stale is the answer to a claim that the ledger may have forgotten.
func Stale(now int64) ledger.Record {
	return ledger.Record{State: ledger.Stale, Now: time.UnixMicro(now)}
}
