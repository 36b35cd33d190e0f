package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/ledger"
)

// This file deals with a method that uses the database beside its transaction, and
// so may wait for itself.

// besideTimeout is how long a write through the pool that [Open] makes waits for the
// file. It outlasts the ledger's own writes, which poll much more often.
var besideTimeout = setting{"busy_timeout", (2 * sqlstore.DefaultTimeout).Milliseconds()}

// lendInterval is how often a running method's pool is checked for waiters.
const lendInterval = 100 * time.Millisecond

// lendConnection lets db have one more connection than its limit, until stop is
// called, if it is full and somebody waits for it. SQLite's pools often have just one,
// which the transaction holds, and the waiter may be its own method.
func lendConnection(ctx context.Context, db *sql.DB) (stop func()) {
	before := db.Stats()
	if before.MaxOpenConnections == 0 {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	start := time.AfterFunc(lendInterval, func() {
		defer close(done)
		now := db.Stats()
		for ; now.WaitCount == before.WaitCount || now.InUse < now.MaxOpenConnections; now = db.Stats() {
			select {
			case <-time.After(lendInterval):
			case <-ctx.Done():
				return
			}
		}
		db.SetMaxOpenConns(now.MaxOpenConnections + 1)
		defer db.SetMaxOpenConns(now.MaxOpenConnections)
		if conn, err := db.Conn(ctx); err == nil {
			_ = conn.Close() // hands it to a waiter, which a higher limit alone does not wake
		}
		<-ctx.Done()
	})
	return func() {
		if cancel(); !start.Stop() {
			<-done
		}
	}
}

// explainBusy names the likely cause if a method failed on a locked database. Its
// own transaction has the lock, so the statement went through another connection.
func explainBusy(v ledger.Verdict) error {
	if !hasCode(v.Err, sqlite3.SQLITE_BUSY) {
		return nil
	}
	return sqlstore.RolledBack(fmt.Errorf("%w; the method's transaction locks the ledger's file, so write to that through ledger.Tx", v.Err))
}
