package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"strings"

	"github.com/dogen/dogen/runtime/internal/store/retention"
	"github.com/dogen/dogen/runtime/ledger"
)

// A dialect is the SQL in which MySQL and MariaDB differ.
type dialect struct {
	row      string // starts a row of VALUES
	identity string // tells this server from those that it replicates with
}

var (
	mariaDB = dialect{row: "(", identity: "concat(@@server_id, ' ', @@hostname, ':', @@port)"}
	mySQL   = dialect{row: "ROW(", identity: "@@server_uuid"}
)

// unfit is an index into unfitErrors, and 0 for a session that the ledger may use.
// These settings can change at any time, so every use checks them. That includes
// read_only, which does not stop a privileged user.
const unfit = `CASE WHEN concat(@@read_only) NOT IN ('0', 'OFF') THEN 1 WHEN NOT @@autocommit THEN 2
	WHEN @@innodb_flush_log_at_trx_commit IN (0, 2) THEN 3 WHEN @@log_bin AND @@sync_binlog <> 1 THEN 4 ELSE 0 END`

var (
	errReadOnly = errors.New("the server is read-only, as a replica is, and the ledger needs the primary")
	unfitErrors = [...]error{
		1: errReadOnly,
		2: errors.New("autocommit is off; set autocommit=1 in the DSN"),
		3: errors.New("a crash could lose commits; set innodb_flush_log_at_trx_commit to 1"),
		4: errors.New("a crash could lose commits from the binary log; set sync_binlog to 1"),
	}
)

// checkServer learns the dialect and the database, and refuses unsafe settings.
func (l *Ledger) checkServer(ctx context.Context, conn *sql.Conn) error {
	var version string
	var database sql.NullString
	var fault int
	if err := newStatement("SELECT version(), database(), "+unfit).scan(ctx, conn, &version, &database, &fault); err != nil {
		return err
	}
	if !database.Valid {
		return errors.New("the DSN names no database")
	}
	l.lockSpace = fmt.Sprintf("dogen.%08x.", crc32.ChecksumIEEE([]byte(database.String)))
	if l.dialect = mySQL; strings.Contains(version, "MariaDB") {
		l.dialect = mariaDB
	}
	if fault != 0 {
		return unfitErrors[fault]
	}
	// No server has all of these.
	var variable, value string
	settings := map[string]string{}
	if err := newStatement("SHOW VARIABLES WHERE variable_name IN ('log_bin', 'binlog_format', 'transaction_isolation', 'tx_isolation', 'wsrep_on')").
		each(ctx, conn, []any{&variable, &value}, func() { settings[variable] = value }); err != nil {
		return err
	}
	switch {
	case settings["log_bin"] == "ON" && settings["binlog_format"] == "STATEMENT":
		return errors.New("binlog_format is STATEMENT, under which a replica would get other records; set it to ROW or MIXED")
	case settings["transaction_isolation"] == "READ-UNCOMMITTED" || settings["tx_isolation"] == "READ-UNCOMMITTED":
		return errors.New("the isolation level is READ UNCOMMITTED, under which a call could be answered from a transaction that rolls back")
	case settings["wsrep_on"] == "ON":
		return errors.New("the server is a Galera node, and those do not share the locks that the ledger needs")
	}
	return nil
}

// A location says whether the ledger is still where it was left.
type location struct {
	server, lastServer string // the latter is empty in a new ledger
	position, seen     int64
}

// LosslessFailover declares that a replica is promoted only if it has every
// acknowledged commit, as with Group Replication, or with semisynchronous replication
// that never falls back. The ledger then does not raise its horizons when it finds
// itself on another server, so calls in flight during a failover can still be retried.
// If the declaration is wrong, a retry may run a method twice.
func LosslessFailover() ledger.Option {
	return func(p *retention.Periods) { p.LosslessFailover = true }
}

// loss says why commits may have been lost, and is empty if none was.
func (l *Ledger) loss(w location) string {
	switch {
	case w.lastServer != "" && w.lastServer != w.server && !l.lossless:
		return "it has moved to another server"
	case w.position < w.seen:
		return "an older copy was restored, or an old primary is back"
	}
	return ""
}

// positionJump is added to the position at each move. That puts every other server's
// copy behind, which shows a return to an old primary, whose tables still name it.
const positionJump = 1_000_000_000

// adopt makes this server the ledger's, after raising the horizons if it must.
func (l *Ledger) adopt(ctx context.Context, in session, w location) error {
	if cause := l.loss(w); cause != "" {
		if _, err := newStatement("UPDATE dogen_horizons SET horizon = greatest(horizon, "+now+")").exec(ctx, in); err != nil {
			return err
		}
		slog.WarnContext(ctx, "dogen: the "+name+" may have lost records, so it refuses retries of earlier calls", "cause", cause)
	}
	_, err := newStatement("UPDATE dogen_server SET identity = ").bytes([]byte(w.server)).sql(", position = greatest(position, ").int(w.seen).sql(") + ").int(positionJump).exec(ctx, in)
	if err == nil {
		l.reached(max(w.position, w.seen) + positionJump)
	}
	return err
}

// confirm returns once all that the session has read is as durable as a commit of
// its own. InnoDB shows a commit before its log is synced, and may show one that a
// semisynchronous replica has not received. A later commit waits for both.
func (l *Ledger) confirm(ctx context.Context, in session, w location) error {
	_, err := newStatement("UPDATE dogen_server SET position = position + 1").exec(ctx, in)
	if err == nil {
		l.reached(w.position + 1)
	}
	return err
}

// advance moves the position on, so that a restore of any older copy shows.
func (l *Ledger) advance(ctx context.Context, in session) error {
	v, err := l.look(ctx, in, nil)
	if err != nil {
		return err
	}
	return l.confirm(ctx, in, v.location)
}

// reached remembers a position that this process has committed. One that it has only
// read may be lost in a mere crash, which would then look like a restore.
func (l *Ledger) reached(position int64) {
	for seen := l.position.Load(); position > seen && !l.position.CompareAndSwap(seen, position); {
		seen = l.position.Load()
	}
}
