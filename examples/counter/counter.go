package main

import (
	"context"
	"database/sql"

	"github.com/dogen/dogen/runtime/ledger"
)

//go:generate go tool dogen

// Counter is a named object: each name has a count of its own.
//
//do:object
//do:name counter.Counter
type Counter interface {
	// Add adds n and returns the new count.
	//
	//do:transactional
	Add(ctx context.Context, n int64) (int64, error)

	// Value returns the count.
	//
	//do:retryable
	Value(ctx context.Context) (int64, error)
}

const schema = `CREATE TABLE IF NOT EXISTS counters (name BLOB PRIMARY KEY, value INTEGER NOT NULL)`

// A counter needs no lock, since it gets one call at a time.
type counter struct {
	name  string
	value int64
}

// opener returns the function that reads a counter from db.
func opener(db *sql.DB) func(context.Context, string) (Counter, error) {
	return func(ctx context.Context, name string) (Counter, error) {
		query := db.QueryRowContext
		if tx := ledger.Tx(ctx); tx != nil { // opened for a transactional method
			query = tx.QueryRowContext
		}
		c := &counter{name: name}
		return c, query(ctx, `SELECT coalesce(max(value), 0) FROM counters WHERE name = ?`, []byte(name)).Scan(&c.value)
	}
}

func (c *counter) Add(ctx context.Context, n int64) (int64, error) {
	c.value += n
	_, err := ledger.Tx(ctx).ExecContext(ctx, `REPLACE INTO counters VALUES (?, ?)`, []byte(c.name), c.value)
	return c.value, err
}

func (c *counter) Value(context.Context) (int64, error) { return c.value, nil }
