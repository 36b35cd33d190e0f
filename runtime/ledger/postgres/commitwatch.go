package postgres

import (
	"bytes"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
)

var errUnconfirmed = errors.New("the commit stopped waiting for its standby, and may not be replicated")

// A commitWatch notices a warning in the answer to COMMIT. If the wait for a
// synchronous standby is cancelled, as by pg_cancel_backend, COMMIT succeeds, and a
// warning is the only sign. pgx hands warnings to a function that is fixed when the
// connection is made, so on a user's pool the only way to see one is pgx's trace.
type commitWatch struct {
	frontend *pgproto3.Frontend
	warned   bool
}

// watchCommit watches c until the next statement has ended.
func watchCommit(c *pgx.Conn) *commitWatch {
	w := &commitWatch{frontend: c.PgConn().Frontend()}
	w.frontend.Trace(w, pgproto3.TracerOptions{SuppressTimestamps: true})
	return w
}

// Write takes the trace of one message.
func (w *commitWatch) Write(line []byte) (int, error) {
	is := func(message string) bool { return bytes.HasPrefix(line, []byte("B\t"+message)) }
	switch {
	case is("NoticeResponse"):
		w.warned = true
	case is("CommandComplete"), is("ErrorResponse"):
		w.frontend.Untrace()
	}
	return len(line), nil
}

// queueCommit adds a COMMIT that fails unless it has waited for the standby.
func queueCommit(b *pgx.Batch, c *pgx.Conn) {
	b.Queue("COMMIT").Fn = func(results pgx.BatchResults) error {
		watch := watchCommit(c)
		if _, err := results.Exec(); err != nil || !watch.warned {
			return err
		}
		return errUnconfirmed
	}
}
