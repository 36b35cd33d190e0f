package postgres

import (
	"context"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/ledger"
)

var _ ledger.Inspector = (*Ledger)(nil)

// OpenExisting opens the ledger in the database that dsn names for an operator, beside
// the servers that use it. It creates and alters nothing, and deletes no expired
// records, since it does not know the servers' retention.
func OpenExisting(ctx context.Context, dsn string) (*Ledger, error) { return open(ctx, dsn, true, nil) }

var labelColumn = &sqlstore.Addition{
	Feature: sqlstore.LabelFeature,
	Probe:   "SELECT label FROM dogen_records WHERE false",
	SQL: `-- Which call a record belongs to, until it is finished.
ALTER TABLE dogen_records ADD COLUMN IF NOT EXISTS label text;`,
}

func (l *Ledger) inspector() sqlstore.Inspector {
	return sqlstore.Inspector{Name: name, DB: l.db, Now: now, NoLabels: (*l.missing)[labelColumn]}
}

// Status implements [ledger.Inspector].
func (l *Ledger) Status(ctx context.Context) (ledger.Status, error) { return l.inspector().Status(ctx) }

// Leased implements [ledger.Inspector].
func (l *Ledger) Leased(ctx context.Context, limit int) ([]ledger.Entry, error) {
	return l.inspector().Leased(ctx, limit)
}

// Lookup implements [ledger.Inspector].
func (l *Ledger) Lookup(ctx context.Context, id ledger.Digest) (ledger.Entry, error) {
	return l.inspector().Lookup(ctx, id)
}
