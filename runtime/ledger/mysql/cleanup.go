package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/ledger"
)

// collect raises a horizon, and then deletes the expired records up to it. It leaves
// those that a transaction holds, so a transaction need not lock the horizons.
func (l *Ledger) collect(ctx context.Context, chosen bool, kept time.Duration) (more bool, err error) {
	expired := fmt.Sprintf("chosen = %t AND (lease IS NULL OR lease <= %s) AND %s", chosen, now, l.notInTransaction())
	var ids []ledger.Digest
	err = l.withConn(ctx, func(conn *sql.Conn) error {
		var id []byte
		var newest int64
		err := newStatement("SELECT id, date FROM dogen_records WHERE "+expired+" AND date < "+now+" - ").int(kept.Microseconds()).
			sql(" ORDER BY date LIMIT ").int(sqlstore.CollectLimit).each(ctx, conn, []any{&id, &newest}, func() { ids = append(ids, ledger.Digest(id)) })
		if err != nil || len(ids) == 0 {
			return err
		}
		if _, err := l.look(ctx, conn, nil); err != nil {
			return err
		}
		if _, err := newStatement("UPDATE dogen_horizons SET horizon = greatest(horizon, ").int(newest).sql(") WHERE chosen = ").bool(chosen).exec(ctx, conn); err != nil {
			return err
		}
		_, err = newStatement(deleteByID+" WHERE id IN (").ids(ids).sql(") AND "+expired+" AND date <= ").int(newest).exec(ctx, conn)
		return err
	})
	return len(ids) == sqlstore.CollectLimit, err
}

const sweepInterval = time.Second

// leaseSteps are the leases, in seconds, that a transaction may have.
//
// A replica that is paused or cut off would keep its transaction's locks for as long
// as TCP keeps the connection. So each transaction holds a lock whose name has its
// connection and its lease, and one that runs long is renewed in dogen_transactions,
// through another connection. Any replica kills a connection that has been silent
// for longer than its lease without that. Locks cannot be listed, only asked for by
// name, which is why there are few leases.
var leaseSteps = []int64{1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 300}

func leaseStep(lease time.Duration) int64 {
	i, _ := slices.BinarySearch(leaseSteps, int64((lease+time.Second-1)/time.Second))
	return leaseSteps[min(i, len(leaseSteps)-1)]
}

// leaseLock is the name of that lock, given SQL for the connection's ID.
func (l *Ledger) leaseLock(connection string, seconds int64) string {
	return fmt.Sprintf("concat('%s', %s, '.%d')", l.lockSpace, connection, seconds)
}

// sweep ends abandoned transactions, and advances the position.
func (l *Ledger) sweep(ctx context.Context) (more bool, err error) {
	s := newStatement("SELECT p.id FROM information_schema.processlist AS p WHERE p.id NOT IN (SELECT id FROM dogen_transactions WHERE lease > " + now + ") AND (false")
	for _, seconds := range leaseSteps {
		s.sql(" OR p.time > ").int(seconds).sql(" AND is_used_lock(" + l.leaseLock("p.id", seconds) + ")")
	}
	return false, l.withConn(ctx, func(conn *sql.Conn) error {
		if err := l.advance(ctx, conn); err != nil {
			return err
		}
		if err := killEach(ctx, conn, s.sql(")")); err != nil {
			return err
		}
		_, err := newStatement("DELETE FROM dogen_transactions WHERE lease < "+now).exec(ctx, conn)
		return err
	})
}

// killEach kills the connections whose IDs a query returns.
func killEach(ctx context.Context, in session, query *statement) error {
	var id int64
	var ids []int64
	if err := query.each(ctx, in, []any{&id}, func() { ids = append(ids, id) }); err != nil {
		return err
	}
	for _, id := range ids {
		if _, err := newStatement("KILL ").int(id).exec(ctx, in); err != nil && !hasCode(err, noSuchThread) {
			return err
		}
	}
	return nil
}

// watch renews the lease of a connection's transaction until over ends. If ctx ends
// first it kills the connection, which frees its locks even in the middle of a
// statement. If that fails, the lease lapses.
//
// It also lets the lease lapse if the line has gone dark: the client has waited a whole
// lease for an answer, which waiting reports, and the server for a statement.
func (l *Ledger) watch(ctx, over context.Context, connection, seconds int64, waiting func() time.Duration) {
	lease := time.Duration(seconds) * time.Second
	ticker := time.NewTicker(lease / 4)
	defer ticker.Stop()
	for {
		select {
		case <-over.Done():
			return
		case <-ctx.Done():
			bounded, cancel := l.core.WithTimeout(over)
			defer cancel()
			_ = l.withConn(bounded, func(conn *sql.Conn) error {
				return killEach(bounded, conn, newStatement("SELECT id FROM (SELECT is_used_lock("+l.leaseLock(fmt.Sprint(connection), seconds)+") AS id) AS holder WHERE id IS NOT NULL"))
			})
			return
		case <-ticker.C:
			bounded, cancel := l.core.WithTimeout(over)
			// A renewal that fails is made up for by the next.
			var dark bool
			if waiting() >= lease {
				_ = newStatement("SELECT command = 'Sleep' AND time > ").int(seconds).sql(" FROM information_schema.processlist WHERE id = ").int(connection).scan(bounded, l.ledgerDB, &dark)
			}
			if !dark {
				_, _ = newStatement("REPLACE INTO dogen_transactions SELECT ").int(connection).sql(", "+now+" + ").int(lease.Microseconds()).
					sql(" FROM dual WHERE "+unfit+" = 0").exec(bounded, l.ledgerDB)
			}
			cancel()
		}
	}
}
