package postgres

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/jackc/pgx/v5"

	"github.com/dogen/dogen/internal/shared/failover"
	"github.com/dogen/dogen/runtime/internal/store/retention"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/ledger"
)

// LosslessFailover declares that only a synchronous standby is ever promoted. Give
// it to every replica.
//
// By default the ledger assumes that a failover has lost commits. It then refuses
// the retry of an earlier call of which it has no record, and that call ends with an
// unknown outcome. With this option the retry runs. If the declaration is false, as
// it is after a recovery to a point in time, a method can run twice.
func LosslessFailover() ledger.Option {
	return func(p *retention.Periods) { p.LosslessFailover = true }
}

var lineageTable = &sqlstore.Addition{
	Feature: "notice every failover or restore that happens while no replica is running",
	Probe:   "INSERT INTO dogen_lineage SELECT * FROM dogen_lineage WHERE false ON CONFLICT (single) DO UPDATE SET system = excluded.system",
	SQL: `-- The server on which the ledger was last used. Another one may have lost commits.
CREATE TABLE IF NOT EXISTS dogen_lineage (
    single   boolean PRIMARY KEY CHECK (single),
    system   text NOT NULL,
    timeline bigint NOT NULL,
    storage  text NOT NULL
);`,
}

const (
	started = "(date_part('epoch', pg_postmaster_start_time()) * 1000000)::bigint"
	storage = "coalesce(pg_relation_filepath(to_regclass('dogen_records')), '')"

	// lastPosition skips the transactions that were aborted, as those are which find
	// that the server has changed.
	lastPosition = `(SELECT coalesce((SELECT id FROM generate_series(next - 1, greatest(next - 10000, 3), -1) AS id
		WHERE pg_xact_status(id::text::xid8) IS DISTINCT FROM 'aborted' LIMIT 1), next - 10000)
		FROM (SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint) AS snapshot (next))`

	// token is a [failover.Server]'s token. It needs no timeline, because a server
	// that has taken writes cannot change its timeline without a restart.
	token = "concat_ws(' ', " + started + ", " + storage + ", current_setting('transaction_read_only'))"

	// checkServer aborts the transaction unless the server has the token $1. A pooler
	// can change the server between any two transactions of a connection. Plain SQL
	// cannot raise an error, so this uses a cast that fails.
	//
	// It returns the transaction's ID, which serves as its position. It also lets
	// through the warning that a [commitWatch] listens for, and nothing less.
	checkServer = `SELECT coalesce(pg_current_xact_id_if_assigned()::text::bigint, 0), set_config('client_min_messages', 'warning', true),
		CASE WHEN ` + token + ` <> $1 THEN ('dogen: the database server has changed, to ' || ` + token + `)::integer END`
)

// queueCheck adds the statement that ties a transaction to the term's server.
func queueCheck(b *pgx.Batch, term *failover.Term, position *uint64) {
	b.Queue(checkServer, term.Token).Fn = func(results pgx.BatchResults) error {
		err := results.QueryRow().Scan(position, nil, nil)
		if hasCode(err, invalidText) {
			return failover.ErrMoved
		}
		return err
	}
}

var errReadOnly = errors.New("the server is read-only, as a standby is; connect to the primary")

// database is the ledger as its [failover.Guard] sees it.
type database struct{ *Ledger }

func (l *Ledger) newGuard(lossless bool) *failover.Guard {
	return failover.NewGuard(database{l}, lossless, func(reason string) {
		slog.Warn("dogen: "+name+" may have lost commits, so it raised its horizons and refuses retries of earlier calls that it has no record of", "reason", reason)
	})
}

func (d database) Identify(ctx context.Context) (failover.Server, error) {
	const timeline = "('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::bigint"
	s, err := d.identify(ctx, "(SELECT system_identifier::text FROM pg_control_system()), CASE WHEN pg_is_in_recovery() THEN 0 ELSE "+timeline+" END")
	if hasCode(err, notPermitted, notSupported, noFunction, wrongState) {
		// A server that hides its history could have lost commits at any start.
		return d.identify(ctx, "'the one started at ' || "+started+", 1")
	}
	return s, err
}

func (d database) identify(ctx context.Context, systemAndTimeline string) (s failover.Server, err error) {
	err = retryTransient(ctx, d.ledgerDB, func() error {
		var readOnly bool
		var b pgx.Batch
		b.Queue("SELECT " + token + ", current_setting('transaction_read_only')::boolean, " + lastPosition + ", " + systemAndTimeline + ", " + storage).
			QueryRow(scan(&s.Token, &readOnly, &s.Position, &s.Lineage.System, &s.Lineage.Timeline, &s.Lineage.Storage))
		if (*d.missing)[lineageTable] == nil {
			b.Queue("SELECT coalesce(min(system), ''), coalesce(min(timeline), 0), coalesce(min(storage), '') FROM dogen_lineage").
				QueryRow(scan(&s.Noted.System, &s.Noted.Timeline, &s.Noted.Storage))
		}
		return d.withLedgerConn(ctx, func(c *pgx.Conn) error {
			if err := c.SendBatch(ctx, &b).Close(); err != nil || !readOnly {
				return err
			}
			return errReadOnly
		})
	})
	return s, err
}

func (d database) Adopt(ctx context.Context, s failover.Server, raise bool) error {
	err := d.updateOn(ctx, &failover.Term{Token: s.Token}, func(b *pgx.Batch) {
		if (*d.missing)[lineageTable] == nil {
			b.Queue(`INSERT INTO dogen_lineage VALUES (true, $1, $2, $3)
				ON CONFLICT (single) DO UPDATE SET system = excluded.system, timeline = excluded.timeline, storage = excluded.storage`,
				s.Lineage.System, s.Lineage.Timeline, s.Lineage.Storage)
		}
		if raise {
			b.Queue("UPDATE dogen_horizons SET horizon = greatest(horizon, " + now + ")")
		}
	})
	if err != nil {
		return fmt.Errorf("cannot take note of a new server: %w", err)
	}
	return nil
}

// Confirm commits a write, since PostgreSQL waits for a standby only after one, and
// a standby that has this commit has every earlier one. The row is that of no server
// process, no other transaction waits for it, and [Ledger.sweep] drops it.
func (d database) Confirm(ctx context.Context, term *failover.Term) error {
	return d.updateOn(ctx, term, func(b *pgx.Batch) {
		b.Queue("INSERT INTO dogen_transactions VALUES (-pg_backend_pid(), statement_timestamp()) ON CONFLICT (pid) DO UPDATE SET lease = excluded.lease")
	})
}
