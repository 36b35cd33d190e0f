package flow

// DBOS's API cannot move runs on a condition, such as "only if it still belongs to the
// dead process", so these statements use its table workflow_status directly.

import (
	"context"
	"database/sql"
	"time"
)

// A lease says that one launch of a process is alive.
type lease struct {
	launch, process string
	length          time.Duration
}

// peers describes the other launches, as of one renewal.
type peers struct {
	living     int
	fewestRuns int  // that a living one is executing
	namesake   bool // a living one has the same process name
	expired    bool // some lease has run out
}

// renew extends l, by the database's clock. The first renewal also removes the
// leases of earlier launches with the name, whose runs this launch continues.
func (t tables) renew(ctx context.Context, l lease, runs int, first bool) (p peers, err error) {
	err = t.transact(ctx, func(q query) error {
		if first {
			if err := q(`DELETE FROM {schema}dogen_leases WHERE process = $1`, nil, l.process); err != nil {
				return err
			}
		}
		err := q(`INSERT INTO {schema}dogen_leases (launch, process, expires_ms, length_ms, runs) VALUES ($1, $2, {now} + $3, $3, $4)
			ON CONFLICT (launch) DO UPDATE SET expires_ms = excluded.expires_ms, runs = excluded.runs`,
			nil, l.launch, l.process, l.length.Milliseconds(), runs)
		if err != nil {
			return err
		}
		return q(`SELECT process, runs, expires_ms < {now} FROM {schema}dogen_leases WHERE launch <> $1`, func(rows *sql.Rows) error {
			var process string
			var runs int
			var expired bool
			err := rows.Scan(&process, &runs, &expired)
			if p.expired = p.expired || expired; !expired {
				if p.living++; p.living == 1 || runs < p.fewestRuns {
					p.fewestRuns = runs
				}
				p.namesake = p.namesake || process == l.process
			}
			return err
		}, l.launch)
	})
	return p, err
}

// requeue returns the start of a statement that takes runs from their process, whose
// executions can then write nothing more, and puts them in a queue. A condition follows.
func requeue(queue string) string {
	return `UPDATE {schema}workflow_status AS w
		SET status = 'ENQUEUED', queue_name = ` + queue + `, owner_xid = NULL, started_at_epoch_ms = NULL, updated_at = {now}
		WHERE status = 'PENDING' AND `
}

const (
	ownQueue = `'` + queuePrefix + `' || w.name`
	// Where only released builds have been launched, DBOS's own queue is the only one.
	anyQueue = `COALESCE((SELECT q.name FROM {schema}queues q WHERE q.name = ` + ownQueue + `), '_dbos_internal_queue')`
)

// requeueProcess requeues the runs of a process, and returns their ids.
func (t tables) requeueProcess(ctx context.Context, process string) (ids []string, err error) {
	err = t.transact(ctx, func(q query) error {
		return q(requeue(anyQueue)+`executor_id = $1 RETURNING workflow_uuid`, appendTo(&ids), process)
	})
	return ids, err
}

// requeueExpired requeues the runs of every process whose lease has run out, and
// returns their ids. A run that a frozen process has locked is left for the next call.
//
// An expired lease stays for ten times its length, in case its process wakes, claims
// a run and dies before it renews. It goes at once if a living process has its name.
func (t tables) requeueExpired(ctx context.Context) (ids []string, err error) {
	err = t.transact(ctx, func(q query) error {
		var now int64
		if err := q(`SELECT {now}`, into(&now)); err != nil {
			return err
		}
		err := q(requeue(ownQueue)+`workflow_uuid IN (SELECT workflow_uuid FROM {schema}workflow_status WHERE status = 'PENDING'
			AND executor_id IN (SELECT process FROM {schema}dogen_leases WHERE expires_ms < $1) {skip locked})
			RETURNING workflow_uuid`, appendTo(&ids), now)
		if err != nil {
			return err
		}
		return q(`DELETE FROM {schema}dogen_leases AS l WHERE expires_ms < $1 AND (
			process IN (SELECT process FROM {schema}dogen_leases WHERE expires_ms >= $1) OR expires_ms + 10 * length_ms < $1
			AND NOT EXISTS (SELECT 1 FROM {schema}workflow_status WHERE status = 'PENDING' AND executor_id = l.process))`, nil, now)
	})
	return ids, err
}

// claims maps the id of a run to the token of its latest execution.
type claims map[string]string

// claimsOf returns the runs that belong to a process.
func (t tables) claimsOf(ctx context.Context, process string) (claims, error) {
	found := claims{}
	return found, t.transact(ctx, func(q query) error {
		return q(`SELECT workflow_uuid, COALESCE(owner_xid, '') FROM {schema}workflow_status WHERE status = 'PENDING' AND executor_id = $1`,
			func(rows *sql.Rows) error {
				var id, token string
				err := rows.Scan(&id, &token)
				found[id] = token
				return err
			}, process)
	})
}

// requeueClaims requeues the runs that have not changed hands since c was read.
func (t tables) requeueClaims(ctx context.Context, c claims) (ids []string, err error) {
	err = t.transact(ctx, func(q query) error {
		for id, token := range c {
			if err := q(requeue(ownQueue)+`workflow_uuid = $1 AND COALESCE(owner_xid, '') = $2 RETURNING workflow_uuid`, appendTo(&ids), id, token); err != nil {
				return err
			}
		}
		return nil
	})
	return ids, err
}
