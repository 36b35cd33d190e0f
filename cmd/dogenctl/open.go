package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/mysql"
	"github.com/dogen/dogen/runtime/ledger/postgres"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
	"github.com/dogen/dogen/runtime/ledger/valkey"
)

// A store is a ledger that dogenctl has opened.
type store interface {
	ledger.Inspector
	io.Closer
}

// mysqlDSN matches the MySQL driver's own form, user:password@tcp(host)/name.
var mysqlDSN = regexp.MustCompile(`:.*@(\w+(\(.*\))?)?/`)

// schemeOf returns the scheme of a URL, and nothing for a path.
func schemeOf(db string) (string, error) {
	switch scheme, _, isURL := strings.Cut(db, "://"); {
	case scheme == "postgresql" && isURL:
		return "postgres", nil
	case isURL:
		return scheme, nil
	case strings.Contains(db, "password=") || mysqlDSN.MatchString(db): // an error about such a "path" would show it
		return "", errors.New("write the database as a URL, such as postgres://user@host/name")
	}
	return "", nil
}

// openLedger opens the ledger at a URL or a path. It never creates one.
func openLedger(ctx context.Context, db string) (store, error) {
	switch scheme, err := schemeOf(db); {
	case err != nil:
		return nil, err
	case scheme == "":
		return sqlite.OpenExisting(ctx, db)
	case scheme == "postgres":
		return postgres.OpenExisting(ctx, db)
	case scheme == "mysql":
		return mysql.OpenExisting(ctx, db)
	case slices.Contains([]string{"redis", "rediss", "valkey", "valkeys"}, scheme):
		return valkey.OpenExisting(ctx, db)
	default:
		return nil, fmt.Errorf("no ledger has the scheme %.20q; give a postgres://, mysql:// or redis:// URL, or the path of an SQLite file", scheme)
	}
}

// withLedger returns the action that opens the ledger for act.
func withLedger(act func(ctx context.Context, s *session, l ledger.Inspector) error) action {
	return func(ctx context.Context, s *session, _ []string) error {
		l, err := openLedger(ctx, s.db)
		if err != nil {
			return err
		}
		defer l.Close()
		return act(ctx, s, l)
	}
}
