package flow

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/dogen/dogen/internal/shared/retry"
)

// tables runs statements on either kind of database. On PostgreSQL it has
// connections of its own, so that busy runs cannot delay a lease.
type tables struct {
	db       *sql.DB
	postgres bool
	dialect  *strings.Replacer
}

func sqliteTables(db *sql.DB) tables {
	return tables{db, false, strings.NewReplacer("{schema}", "", "{skip locked}", "",
		"{now}", "CAST(unixepoch('subsec') * 1000 AS INTEGER)")}
}

func postgresTables(db *sql.DB) tables {
	return tables{db, true, strings.NewReplacer("{schema}", "dogen_flow.", "{skip locked}", "FOR UPDATE SKIP LOCKED",
		"{now}", "(extract(epoch FROM now()) * 1000)::bigint")}
}

// A query runs one statement, and calls row, if it is not nil, for each row of the result.
type query func(statement string, row func(*sql.Rows) error, args ...any) error

// transact calls fn in a transaction.
func (t tables) transact(ctx context.Context, fn func(query) error) error {
	tx, err := t.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after a commit
	err = fn(func(statement string, row func(*sql.Rows) error, args ...any) error {
		if statement = t.dialect.Replace(statement); row == nil {
			_, err := tx.ExecContext(ctx, statement, args...)
			return err
		}
		rows, err := tx.QueryContext(ctx, statement, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			if err := row(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	})
	if err != nil {
		return err
	}
	return tx.Commit()
}

func into(fields ...any) func(*sql.Rows) error {
	return func(rows *sql.Rows) error { return rows.Scan(fields...) }
}

func appendTo(list *[]string) func(*sql.Rows) error {
	return func(rows *sql.Rows) error {
		*list = append(*list, "")
		return rows.Scan(&(*list)[len(*list)-1])
	}
}

// The keys of PostgreSQL's advisory locks.
const (
	migrationLock = "7237116819988573441"
	retentionLock = "7237116819988573442"
)

// exclusively calls fn while no other process on PostgreSQL holds the lock.
//
// DBOS creates indexes concurrently, which waits for every older snapshot. So neither
// the holder nor a waiter may keep one. Waiters poll, and the holder runs an empty
// SELECT, since a query keeps its snapshot until the next statement.
func (t tables) exclusively(ctx context.Context, lock string, fn func() error) error {
	if !t.postgres {
		return fn()
	}
	for {
		var locked bool
		var failed error
		err := t.transact(ctx, func(q query) error {
			err := q(`SELECT pg_try_advisory_xact_lock(`+lock+`)`, into(&locked))
			if err == nil && locked {
				if err = q(`SELECT`, nil); err == nil {
					failed = fn()
				}
			}
			return err
		})
		if err != nil || locked {
			return errors.Join(failed, err)
		}
		retry.Sleep(ctx, 50*time.Millisecond)
	}
}

// A released build under default_query_exec_mode=exec stores a run's roles in
// hexadecimal. DBOS then cannot read any list of runs that includes that one. The
// trigger mends the rows that such a build writes later.
const mendRoles = `
	CREATE FUNCTION {schema}dogen_mend_roles() RETURNS trigger LANGUAGE plpgsql AS
		'BEGIN NEW.authenticated_roles = ''null''; RETURN NEW; END';
	CREATE TRIGGER dogen_mend_roles BEFORE INSERT ON {schema}workflow_status FOR EACH ROW
		WHEN (NEW.authenticated_roles = E'\\x6e756c6c') EXECUTE FUNCTION {schema}dogen_mend_roles();
	UPDATE {schema}workflow_status SET authenticated_roles = 'null' WHERE authenticated_roles = E'\\x6e756c6c'`

// migrate adds the table of leases to DBOS's tables. It has a row for each launch.
func (t tables) migrate(ctx context.Context) error {
	return t.transact(ctx, func(q query) error {
		if t.postgres {
			var exists bool
			if err := q(`SELECT to_regclass('{schema}dogen_leases') IS NOT NULL`, into(&exists)); err != nil || exists {
				return err
			}
			if err := q(mendRoles, nil); err != nil {
				return err
			}
		}
		return q(`CREATE TABLE IF NOT EXISTS {schema}dogen_leases (
			launch TEXT PRIMARY KEY, process TEXT NOT NULL, expires_ms BIGINT NOT NULL, length_ms BIGINT NOT NULL, runs BIGINT NOT NULL)`, nil)
	})
}

// checkExist fails unless the database has DBOS's tables.
func (t tables) checkExist(ctx context.Context) error {
	statement := `SELECT count(*) > 0 FROM sqlite_master WHERE name = 'workflow_status'`
	if t.postgres {
		statement = `SELECT to_regclass('dogen_flow.workflow_status') IS NOT NULL`
	}
	var exist bool
	if err := t.db.QueryRowContext(ctx, statement).Scan(&exist); err != nil || exist {
		return err
	}
	return errors.New("it holds no histories of runs")
}

// finishedBefore returns some of the runs that finished longer ago than age.
func (t tables) finishedBefore(ctx context.Context, age time.Duration, limit int) (ids []string, err error) {
	err = t.transact(ctx, func(q query) error {
		return q(`SELECT workflow_uuid FROM {schema}workflow_status
			WHERE status IN ('SUCCESS', 'ERROR') AND completed_at < {now} - $1 LIMIT $2`, appendTo(&ids), age.Milliseconds(), limit)
	})
	return ids, err
}
