package flow

// Messages are rows of DBOS's table notifications. DBOS's own Recv is of no use here:
// it numbers its steps by their order, which concurrent branches cannot repeat, and on
// SQLite it polls once for each waiting run. So a history says which messages its run
// has read, and the column consumed says only that an execution has loaded the row.

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"
)

const (
	liveTopic = "dogen"
	// retiredTopic marks a message that was read in a history that has been dropped. Its
	// row stays, without its text, so that its key still counts once.
	retiredTopic = "dogen.read"
)

// A querier is the database, or a transaction on it.
type querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// qualify puts the schema in place of each @ in a statement.
func (b *backend) qualify(statement string) string {
	return strings.ReplaceAll(statement, "@", b.schema)
}

// send stores a message for an unfinished run, unless the run has it already. A refusal
// does not abort a transaction.
func (b *backend) send(ctx context.Context, q querier, run string, m message) error {
	text, err := m.encode()
	if err = errors.Join(err, checkName("run's id", run)); err != nil {
		return err
	}
	id := m.id + "::" + run
	stored, err := changed(q.ExecContext(ctx, b.qualify(`
		INSERT INTO @notifications (message_uuid, destination_uuid, topic, message, serialization)
		SELECT CAST($1 AS TEXT), workflow_uuid, '`+liveTopic+`', CAST($2 AS TEXT), 'dogen' FROM @workflow_status
		WHERE workflow_uuid = $3 AND status NOT IN ('SUCCESS', 'ERROR')
		ON CONFLICT (message_uuid) DO NOTHING`), id, text, run))
	if stored || err != nil {
		return err
	}
	var earlier sql.NullString
	err = q.QueryRowContext(ctx, b.qualify(`
		SELECT (SELECT message FROM @notifications WHERE message_uuid = $1) FROM @workflow_status WHERE workflow_uuid = $2`), id, run).Scan(&earlier)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return ErrNotFound
	case err != nil:
		return err
	case !earlier.Valid:
		return ErrFinished
	case earlier.String == "": // retired
		return nil
	}
	return m.checkRepeats(earlier.String)
}

func changed(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

// messages returns a run's messages: all of them, or those that no execution has loaded.
func (b *backend) messages(ctx context.Context, run string, all bool) (messages []message, err error) {
	query := `SELECT message_uuid, message, consumed FROM @notifications WHERE destination_uuid = $1 AND topic = '` + liveTopic + `'`
	if !all {
		query += ` AND NOT consumed`
	}
	rows, err := b.db.QueryContext(ctx, b.qualify(query), run)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var m message
		var text string
		if err := rows.Scan(&m.id, &text, &m.loaded); err != nil {
			return nil, err
		}
		m.id = strings.TrimSuffix(m.id, "::"+run)
		if m.record, err = decodeRecord(text); err != nil {
			m.record = record{Error: &storedError{Text: err.Error()}} // of no kind, so only History shows it
		}
		messages = append(messages, m)
	}
	return messages, rows.Err()
}

// An ownership is DBOS's token for a run's latest execution. An execution that reads it,
// and then succeeds in writing a record, knows that the token is its own.
type ownership struct{ run, token string }

func (b *backend) ownership(ctx context.Context, run string) (ownership, error) {
	o := ownership{run: run}
	err := b.db.QueryRowContext(ctx, b.qualify(`
		SELECT COALESCE((SELECT owner_xid FROM @workflow_status WHERE workflow_uuid = $1), '')`), run).Scan(&o.token)
	return o, err
}

// markLoaded keeps the watch from announcing a message again. Only the latest execution
// may do that, or the one that has replaced it might never hear of the message.
func (b *backend) markLoaded(ctx context.Context, o ownership, id string) error {
	_, err := b.db.ExecContext(ctx, b.qualify(`
		UPDATE @notifications SET consumed = TRUE WHERE message_uuid = $1
		AND EXISTS (SELECT 1 FROM @workflow_status WHERE workflow_uuid = $2 AND owner_xid = $3)`), id+"::"+o.run, o.run, o.token)
	return err
}

// compact drops the records before position, and the messages that they have read. DBOS
// cannot number an execution's records anew, so compact also queues the run for another.
// It does nothing if the run has changed hands.
func (b *backend) compact(ctx context.Context, o ownership, position int, read []string) error {
	tx, err := b.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails after the commit
	ours, err := changed(tx.ExecContext(ctx, b.qualify(`
		UPDATE @workflow_status SET status = 'ENQUEUED', queue_name = '`+queuePrefix+`' || name,
			owner_xid = NULL, started_at_epoch_ms = NULL, recovery_attempts = 0
		WHERE workflow_uuid = $1 AND owner_xid = $2 AND status = 'PENDING'`), o.run, o.token))
	if !ours {
		return err
	}
	exec := func(statement string, args ...any) {
		if err == nil {
			_, err = tx.ExecContext(ctx, b.qualify(statement), args...)
		}
	}
	exec(`DELETE FROM @operation_outputs WHERE workflow_uuid = $1 AND function_id < $2`, o.run, position)
	exec(`UPDATE @operation_outputs SET function_id = 0 WHERE workflow_uuid = $1`, o.run)
	for _, id := range read {
		if strings.HasPrefix(id, unkeyed) {
			exec(`DELETE FROM @notifications WHERE message_uuid = $1`, id+"::"+o.run)
		} else {
			exec(`UPDATE @notifications SET topic = '`+retiredTopic+`', message = '', consumed = TRUE WHERE message_uuid = $1`, id+"::"+o.run)
		}
	}
	if err != nil {
		return err
	}
	return tx.Commit()
}

// watchMessages calls announce with each run that has a new message, until ctx ends. It
// makes one query at a time for the whole process, however many runs are waiting.
func (b *backend) watchMessages(ctx context.Context, announce func(run string)) {
	interval := 100 * time.Millisecond
	if b.postgres != nil {
		interval = time.Second // it only makes up for notifications that were missed
		listening := inBackground(func() {
			for ctx.Err() == nil {
				_ = b.listen(ctx, announce)
				_ = sleepUntil(ctx, time.Now().Add(interval))
			}
		})
		defer func() { <-listening }()
	}
	indexed := b.indexMessages(ctx) == nil
	for sleepUntil(ctx, time.Now().Add(interval)) == nil {
		indexed = indexed || b.indexMessages(ctx) == nil
		runs, _ := b.runsWithNews(ctx) // the next query finds them too
		for _, run := range runs {
			announce(run)
		}
	}
}

// indexMessages keeps [backend.runsWithNews] from reading every message that was ever sent.
func (b *backend) indexMessages(ctx context.Context) (err error) {
	exists := false
	if b.postgres != nil { // which would lock the table even if the index exists
		err = b.db.QueryRowContext(ctx, b.qualify(`SELECT to_regclass('@dogen_new_messages') IS NOT NULL`)).Scan(&exists)
	}
	if err == nil && !exists {
		_, err = b.db.ExecContext(ctx, b.qualify(`CREATE INDEX IF NOT EXISTS dogen_new_messages ON @notifications (destination_uuid) WHERE NOT consumed`))
	}
	return err
}

func (b *backend) runsWithNews(ctx context.Context) (runs []string, err error) {
	rows, err := b.db.QueryContext(ctx, b.qualify(`
		SELECT DISTINCT destination_uuid FROM @notifications WHERE NOT consumed
		AND (SELECT status FROM @workflow_status WHERE workflow_uuid = destination_uuid) = 'PENDING'`))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var run string
		if err := rows.Scan(&run); err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
	return runs, rows.Err()
}

// listen passes on what DBOS's trigger announces, until its connection fails.
func (b *backend) listen(ctx context.Context, announce func(run string)) error {
	pooled, err := b.postgres.Acquire(ctx)
	if err != nil {
		return err
	}
	if behindPooler(pooled.Conn()) { // which would leave LISTEN in a session of its other clients
		pooled.Release()
		<-ctx.Done()
		return nil
	}
	conn := pooled.Hijack()
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, "LISTEN dbos_notifications_channel"); err != nil {
		return err
	}
	for {
		n, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		if run, ours := strings.CutSuffix(n.Payload, "::"+liveTopic); ours {
			announce(run)
		}
	}
}
