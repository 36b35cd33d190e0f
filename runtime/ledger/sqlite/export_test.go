package sqlite

import "context"

// ExecOnWriter runs SQL on the ledger's own connection, outside a transaction.
func (l *Ledger) ExecOnWriter(query string) error {
	l.writer.mu.Lock()
	defer l.writer.mu.Unlock()
	_, err := l.writer.conn.ExecContext(context.Background(), query)
	return err
}
