package flow

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
)

// Histories need three settings, whatever the database's defaults are:
//
//   - A process that freezes in mid-write must not keep its run's row locked, which
//     would block a takeover.
//   - A record must be on disk before its call is sent.
//   - Transactions must be READ COMMITTED unless they ask for more, because DBOS does
//     not retry after a serialization failure.
//
// A direct connection gets them once. Behind a pooler the session is shared with other
// clients, so there each transaction gets them, at the cost of a round trip.
const (
	sessionSettings = `SET idle_in_transaction_session_timeout = '1min'; SET default_transaction_isolation = 'read committed';
		SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`
	transactionSettings = `SET LOCAL idle_in_transaction_session_timeout = '1min';
		SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`
	readCommitted = `SET TRANSACTION ISOLATION LEVEL READ COMMITTED;`

	pooledKey = "dogen.pooled"
)

// prepareSession readies a new connection.
func prepareSession(ctx context.Context, conn *pgx.Conn) error {
	// DBOS passes JSON as a []byte. In the modes that do not ask the server for a
	// parameter's type, pgx would send that as hexadecimal.
	conn.TypeMap().RegisterDefaultPgType([]byte(nil), "text")
	conn.TypeMap().RegisterDefaultPgType(dbosStatuses[Running], "_text") // and could not send a list of statuses

	// A pooler makes up the process id that it announces.
	var pid uint32
	if err := conn.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeExec).Scan(&pid); err != nil {
		return err
	}
	if pid != conn.PgConn().PID() {
		conn.PgConn().CustomData()[pooledKey] = true
		return nil
	}
	_, err := conn.Exec(ctx, sessionSettings)
	return err
}

func behindPooler(conn *pgx.Conn) bool { return conn.PgConn().CustomData()[pooledKey] != nil }

// A statementHook acts after the statements that DBOS sends, for which DBOS has no hook
// of its own.
type statementHook struct{ mayHaveStranded *atomic.Bool }

type statementKey struct{}

func (statementHook) TraceQueryStart(ctx context.Context, _ *pgx.Conn, data pgx.TraceQueryStartData) context.Context {
	return context.WithValue(ctx, statementKey{}, data.SQL)
}

func (h statementHook) TraceQueryEnd(ctx context.Context, conn *pgx.Conn, data pgx.TraceQueryEndData) {
	statement, _ := ctx.Value(statementKey{}).(string)
	if data.Err != nil && statement == "commit" {
		h.mayHaveStranded.Store(true) // it may have claimed runs
	}
	if data.Err != nil || !behindPooler(conn) {
		return
	}
	var next string
	switch {
	case strings.HasPrefix(statement, "begin isolation level"):
		next = transactionSettings
	case strings.HasPrefix(statement, "begin"):
		next = readCommitted + transactionSettings
	case strings.HasPrefix(statement, "LISTEN "):
		next = "UNLISTEN *" // the notifications would go to the pooler's other clients
	default:
		return
	}
	// A failure ends the transaction or the connection, so the next statement reports it.
	_ = conn.PgConn().Exec(ctx, next).Close()
}
