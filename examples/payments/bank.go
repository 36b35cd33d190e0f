package main

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// The same SQL serves SQLite and PostgreSQL.
const schema = `
CREATE TABLE IF NOT EXISTS accounts (name text PRIMARY KEY, token_hash bytea NOT NULL UNIQUE, cents bigint NOT NULL);
CREATE TABLE IF NOT EXISTS charges (id text PRIMARY KEY, name text NOT NULL, cents bigint NOT NULL, approved boolean NOT NULL)`

const maxCents = 1_000_000_000

type bank struct {
	db        *sql.DB
	processor processor
}

func (b bank) Transfer(ctx context.Context, order Order) (Receipt, error) {
	from, tx := do.Caller(ctx), ledger.Tx(ctx)
	if order.Cents < 1 || order.Cents > maxCents || order.To == from {
		return Receipt{}, ErrBadTransfer
	}
	// Rows are locked in order of name, so that opposite transfers cannot deadlock.
	changes, balances := map[string]int64{from: -order.Cents, order.To: order.Cents}, map[string]int64{}
	for _, name := range []string{min(from, order.To), max(from, order.To)} {
		var cents int64
		err := tx.QueryRowContext(ctx, `UPDATE accounts SET cents = cents + $1 WHERE name = $2 RETURNING cents`, changes[name], name).Scan(&cents)
		switch {
		case errors.Is(err, sql.ErrNoRows):
			return Receipt{}, ErrNoSuchAccount
		case err != nil:
			return Receipt{}, err
		case cents < 0:
			return Receipt{}, ErrInsufficientFunds // any error undoes the writes
		}
		balances[name] = cents
	}
	return Receipt{Balance: balances[from]}, nil
}

func (b bank) Balance(ctx context.Context) (cents int64, err error) {
	err = b.db.QueryRowContext(ctx, `SELECT cents FROM accounts WHERE name = $1`, do.Caller(ctx)).Scan(&cents)
	return cents, err
}

// identify returns the account that a bearer token belongs to. Keys belong to
// the account, so they still hold after its token is replaced.
func (b bank) identify(ctx context.Context, h http.Header) (name string, err error) {
	scheme, token, _ := strings.Cut(h.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return "", errors.New("no bearer token")
	}
	err = b.db.QueryRowContext(ctx, `SELECT name FROM accounts WHERE token_hash = $1`, hash(token)).Scan(&name)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return "", do.TryAgain(err, time.Second) // a database that is down says nothing about the token
	}
	return name, err
}

// openDemoAccounts gives ann and bob 100.00 each, the first time. Their tokens
// are ann-demo and bob-demo.
func (b bank) openDemoAccounts(ctx context.Context) error {
	for _, name := range []string{"ann", "bob"} {
		if _, err := b.db.ExecContext(ctx, `INSERT INTO accounts VALUES ($1, $2, 10000) ON CONFLICT DO NOTHING`, name, hash(name+"-demo")); err != nil {
			return err
		}
	}
	return nil
}

func hash(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}
