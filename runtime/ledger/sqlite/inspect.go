package sqlite

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/ledger"
)

var _ ledger.Inspector = (*Ledger)(nil)

// OpenExisting opens the ledger in the file at path for an operator, beside the
// servers that use it. It creates and alters nothing, and deletes no expired
// records, since it does not know the servers' retention.
func OpenExisting(ctx context.Context, path string) (*Ledger, error) {
	if _, err := os.Stat(path); err != nil { // SQLite would not say why it cannot open the file
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	l, err := open(ctx, nil, path, true, nil)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", name, path, err)
	}
	return l, nil
}

var labelColumn = &sqlstore.Addition{
	Feature: sqlstore.LabelFeature,
	Probe:   "SELECT label FROM dogen_records WHERE false",
	SQL:     "-- Which call a record belongs to, until it is finished.\nALTER TABLE dogen_records ADD COLUMN label TEXT;",
}

func (l *Ledger) inspector() sqlstore.Inspector {
	return sqlstore.Inspector{Name: name, DB: l.db, Now: strconv.FormatInt(time.Now().UnixMicro(), 10), NoLabels: l.writer.missing[labelColumn]}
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
