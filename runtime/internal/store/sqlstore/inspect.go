package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/dogen/dogen/runtime/ledger"
)

// ErrNoLedger is why a store that must create nothing refuses a database.
var ErrNoLedger = errors.New("the database is not a dogen ledger: it has no table dogen_format")

// LabelFeature is the feature that needs the column label of dogen_records.
const LabelFeature = "show an operator which call a record belongs to"

// An Inspector reads records for the methods of [ledger.Inspector].
type Inspector struct {
	Name string // starts every error
	DB   *sql.DB
	// Now is SQL for the store's clock.
	Now string
	// NoLabels is the error of the missing column label, or nil.
	NoLabels error
	// Unnumbered says that the driver takes ? for a parameter, and not $1.
	Unnumbered bool
}

// Status is [ledger.Inspector.Status].
func (i Inspector) Status(ctx context.Context) (ledger.Status, error) {
	var now, random, chosen int64
	if err := i.DB.QueryRowContext(ctx, "SELECT "+i.Now+`,
		(SELECT horizon FROM dogen_horizons WHERE NOT chosen), (SELECT horizon FROM dogen_horizons WHERE chosen)`,
	).Scan(&now, &random, &chosen); err != nil {
		return ledger.Status{}, i.wrap(err)
	}
	status := ledger.Status{
		Format: Format, Now: time.UnixMicro(now), Counts: map[ledger.State]int{},
		RandomHorizon: time.UnixMicro(random), ChosenHorizon: time.UnixMicro(chosen),
	}
	query := fmt.Sprintf(`SELECT CASE WHEN substr(fingerprint, 1, %d) = $1 THEN 0 WHEN outcome IS NOT NULL THEN %d
		WHEN lease IS NULL THEN %d WHEN lease > $2 THEN %d ELSE %d END, count(*), min(date) FROM dogen_records GROUP BY 1`,
		len(ledger.FencePrefix), ledger.Finished, ledger.Taken, ledger.Running, ledger.Abandoned)
	err := i.each(ctx, query, []any{[]byte(ledger.FencePrefix), now}, func(rows *sql.Rows) error {
		var state ledger.State
		var count int
		var date int64
		if err := rows.Scan(&state, &count, &date); err != nil {
			return err
		}
		if state == 0 {
			status.Fences = count
		} else {
			status.Counts[state] = count
		}
		if oldest := time.UnixMicro(date); status.Oldest.IsZero() || oldest.Before(status.Oldest) {
			status.Oldest = oldest
		}
		return nil
	})
	return status, err
}

// Leased is [ledger.Inspector.Leased]. Without the column for labels it logs the
// migration, and the entries have none.
func (i Inspector) Leased(ctx context.Context, limit int) ([]ledger.Entry, error) {
	if i.NoLabels != nil {
		slog.WarnContext(ctx, "dogen: "+i.Name+" needs a migration", "error", i.NoLabels)
	}
	return i.entries(ctx, fmt.Sprintf("lease IS NOT NULL AND outcome IS NULL AND substr(fingerprint, 1, %d) <> $1 ORDER BY date LIMIT %d",
		len(ledger.FencePrefix), max(limit, 0)), []byte(ledger.FencePrefix))
}

// Lookup is [ledger.Inspector.Lookup].
func (i Inspector) Lookup(ctx context.Context, id ledger.Digest) (ledger.Entry, error) {
	entries, err := i.entries(ctx, "id = $1", id[:])
	if len(entries) == 0 || err != nil {
		return ledger.Entry{}, err
	}
	return entries[0], nil
}

func (i Inspector) entries(ctx context.Context, where string, arg any) (entries []ledger.Entry, err error) {
	label := "coalesce(label, '')"
	if i.NoLabels != nil {
		label = "''"
	}
	query := "SELECT " + RowColumns + ", id, chosen, date, " + label + ", " + i.Now + " FROM dogen_records WHERE " + where
	err = i.each(ctx, query, []any{arg}, func(rows *sql.Rows) error {
		var (
			e         ledger.Entry
			row       Row
			id        []byte
			date, now int64
		)
		if err := rows.Scan(append(row.Targets(), &id, &e.Chosen, &date, &e.Label, &now)...); err != nil {
			return err
		}
		row.Owner.Valid = false // an operator owns no record
		e.Record, _ = row.Answer(ledger.Claim{}, now)
		if e.Date, e.Now = time.UnixMicro(date), time.UnixMicro(now); row.Finished {
			e.Label = "" // a replica of an earlier release leaves it
		}
		copy(e.ID[:], id)
		entries = append(entries, e)
		return nil
	})
	return entries, err
}

func (i Inspector) each(ctx context.Context, query string, args []any, read func(*sql.Rows) error) error {
	if i.Unnumbered {
		query = strings.NewReplacer("$1", "?", "$2", "?").Replace(query)
	}
	rows, err := i.DB.QueryContext(ctx, query, args...)
	if err != nil {
		return i.wrap(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := read(rows); err != nil {
			return i.wrap(err)
		}
	}
	return i.wrap(rows.Err())
}

func (i Inspector) wrap(err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", i.Name, err)
	}
	return nil
}
