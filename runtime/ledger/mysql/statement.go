package mysql

import (
	"context"
	"database/sql"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/dogen/dogen/runtime/ledger"
)

// now is the store's clock.
const now = "timestampdiff(MICROSECOND, '1970-01-01', utc_timestamp(6))"

// A session is one connection: a *sql.Conn, or a *sql.Tx.
type session interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// A statement is SQL with its values written in. Parameters would cost two more
// round trips, to prepare it and to close it. Every value is a number or is written
// in hexadecimal, so nothing needs quoting.
type statement struct {
	text []byte
	args []any
}

func newStatement(text string) *statement { return new(statement).sql(text) }

func (s *statement) sql(text string) *statement {
	s.text = append(s.text, text...)
	return s
}

func (s *statement) int(n int64) *statement {
	s.text = strconv.AppendInt(s.text, n, 10)
	return s
}

func (s *statement) bool(b bool) *statement { return s.sql(strconv.FormatBool(b)) }

// maxLiteral is the length past which bytes are sent as a parameter after all, since
// hexadecimal doubles them.
const maxLiteral = 8 << 10

func (s *statement) bytes(b []byte) *statement {
	if len(b) > maxLiteral {
		s.args = append(s.args, b)
		return s.sql("CAST(? AS binary)")
	}
	s.text = hex.AppendEncode(append(s.text, "X'"...), b)
	return s.sql("'")
}

// list writes each item, with commas between them.
func list[T any](s *statement, items []T, write func(T)) *statement {
	for i, item := range items {
		if i > 0 {
			s.sql(",")
		}
		write(item)
	}
	return s
}

func (s *statement) ids(ids []ledger.Digest) *statement {
	return list(s, ids, func(id ledger.Digest) { s.bytes(id[:]) })
}

// exec runs the statement, and returns how many rows it changed.
func (s *statement) exec(ctx context.Context, in session) (int, error) {
	result, err := in.ExecContext(ctx, string(s.text), s.args...)
	if err != nil {
		return 0, err
	}
	n, err := result.RowsAffected()
	return int(n), err
}

// each runs the query. For each row it fills targets, and calls visit.
func (s *statement) each(ctx context.Context, in session, targets []any, visit func()) error {
	rows, err := in.QueryContext(ctx, string(s.text), s.args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		visit()
	}
	return rows.Err()
}

// scan runs a query that has one row.
func (s *statement) scan(ctx context.Context, in session, targets ...any) error {
	return s.each(ctx, in, targets, func() {})
}

// recordLock returns the name of the lock that a transaction holds on a record.
func (l *Ledger) recordLock(id ledger.Digest) string {
	return "'" + l.lockSpace + strings.ToUpper(hex.EncodeToString(id[:])) + "'"
}

// notInTransaction is true of a row of dogen_records whose lock nobody holds.
func (l *Ledger) notInTransaction() string {
	return "is_free_lock(concat('" + l.lockSpace + "', hex(id)))"
}
