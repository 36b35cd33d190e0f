package flow

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// A storedAlarm is a row of dogen_alarms. Only the run that it names may fire it.
type storedAlarm struct {
	service string
	object  string // escaped as in a URL, since a name may hold bytes that a text column refuses
	run     string
	at      time.Time
}

// loadAlarm fills in the run and time of an object's alarm. They stay zero if it has
// none, or if an operator has cancelled or deleted its run.
func (b *backend) loadAlarm(ctx context.Context, q querier, a *storedAlarm) error {
	var at int64
	err := q.QueryRowContext(ctx, b.qualify(`SELECT run, at_ms FROM @dogen_alarms JOIN @workflow_status ON workflow_uuid = run
		WHERE service = $1 AND object = $2 AND status NOT IN ('SUCCESS', 'ERROR')`), a.service, a.object).Scan(&a.run, &at)
	if err == nil {
		a.at = time.UnixMilli(at).UTC()
	}
	return ignoreNoRows(err)
}

func (b *backend) insertAlarm(ctx context.Context, tx *sql.Tx, a storedAlarm) error {
	_, err := tx.ExecContext(ctx, b.qualify(`INSERT INTO @dogen_alarms (service, object, run, at_ms) VALUES ($1, $2, $3, $4)`),
		a.service, a.object, a.run, a.at.UnixMilli())
	return err
}

// takeAlarm removes an object's alarm if a.run is the one to fire it.
func (b *backend) takeAlarm(ctx context.Context, tx *sql.Tx, a storedAlarm) (taken bool, err error) {
	err = tx.QueryRowContext(ctx, b.qualify(`DELETE FROM @dogen_alarms WHERE service = $1 AND object = $2 AND run = $3 RETURNING run`),
		a.service, a.object, a.run).Scan(&a.run)
	return err == nil, ignoreNoRows(err)
}

// deleteAlarm removes an object's alarm. It removes the run too unless that is due
// already, so that an alarm which every call postpones leaves nothing behind.
func (b *backend) deleteAlarm(ctx context.Context, tx *sql.Tx, a storedAlarm) error {
	err := tx.QueryRowContext(ctx, b.qualify(`DELETE FROM @dogen_alarms WHERE service = $1 AND object = $2 RETURNING run`),
		a.service, a.object).Scan(&a.run)
	if err == nil {
		err = tx.QueryRowContext(ctx, b.qualify(`DELETE FROM @workflow_status WHERE workflow_uuid = $1 AND status = 'DELAYED'
			RETURNING workflow_uuid`), a.run).Scan(&a.run)
	}
	if err == nil {
		_, err = tx.ExecContext(ctx, b.qualify(`DELETE FROM @workflow_input WHERE workflow_uuid = $1`), a.run)
	}
	return ignoreNoRows(err)
}

func ignoreNoRows(err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	return err
}
