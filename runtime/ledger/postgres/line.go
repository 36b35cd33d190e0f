package postgres

import (
	"context"
	"database/sql"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// nothing is a statement that only makes a round trip. It takes no snapshot, and
// succeeds even in a transaction that has failed.
const nothing = "-- dogen"

// A line is the connection of one transaction, which the method shares with the
// ledger's pings. database/sql has a lock for that. A [pgx.Conn] has none, so each
// call through [Tx] stands between enter and leave.
type line struct {
	conn   *pgx.Conn
	socket net.Conn
	tx     *sql.Tx
	native pgx.Tx // made by the first call of [Tx]

	mu       sync.Mutex
	changed  sync.Cond // pinging or calls fell
	pinging  bool
	calls    int       // through pgx, under way
	since    time.Time // when the ping, the latest call or the end began
	lent     bool      // the method has conn itself, so no ping is safe
	finished bool      // the method has returned
	wasCut   bool
	released bool
}

func newLine(conn *pgx.Conn) *line {
	n := &line{conn: conn, socket: conn.PgConn().Conn()}
	n.changed.L = &n.mu
	return n
}

// enter reports whether the method may still use conn. If so, leave must follow.
func (n *line) enter() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	for n.pinging {
		n.changed.Wait()
	}
	if n.finished {
		return false
	}
	n.calls++
	n.since = time.Now()
	return true
}

func (n *line) leave() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.calls--
	n.changed.Broadcast()
}

// lend stops the pings and returns the connection, or nil if the method has returned.
func (n *line) lend() *pgx.Conn {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.finished {
		return nil
	}
	for n.lent = true; n.pinging; {
		n.changed.Wait()
	}
	return n.conn
}

// ping shows the server that this process is alive, unless the method is using the
// connection through pgx. It waits behind a statement of database/sql, and fails
// harmlessly while rows are open.
func (n *line) ping() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.calls > 0 || n.lent || n.finished {
		return
	}
	n.pinging, n.since = true, time.Now()
	n.mu.Unlock()
	_, _ = n.tx.ExecContext(context.Background(), nothing) // cut ends it
	n.mu.Lock()
	n.pinging = false
	n.changed.Broadcast()
}

// waited returns how long this end has been waiting for an answer.
func (n *line) waited() time.Duration {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.pinging && n.calls == 0 && !n.finished {
		return 0
	}
	return time.Since(n.since)
}

// finish takes the connection back from the method.
func (n *line) finish() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for n.finished = true; n.pinging || n.calls > 0; {
		n.changed.Wait()
	}
	n.since = time.Now()
}

// cut closes the socket, which rolls the transaction back and fails whatever waits
// on it. Nothing else can be done to a connection that another goroutine is using.
func (n *line) cut() {
	n.mu.Lock()
	cut := !n.released
	n.wasCut = n.wasCut || cut
	n.mu.Unlock()
	if cut {
		_ = n.socket.Close()
	}
}

// release makes the connection fit to go back to its pool, after which cut does nothing.
func (n *line) release() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.wasCut && !n.released {
		_ = n.socket.Close()
		_ = n.conn.Close(context.Background()) // or the pool might take it for healthy
	}
	n.released = true
}
