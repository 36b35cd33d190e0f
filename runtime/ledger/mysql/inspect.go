package mysql

import (
	"context"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/ledger"
)

var _ ledger.Inspector = (*Ledger)(nil)

func (l *Ledger) inspector() sqlstore.Inspector {
	return sqlstore.Inspector{Name: name, DB: l.db, Now: now, Unnumbered: true}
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
