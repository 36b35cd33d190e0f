package mysql_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore/storetest"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/mysql"
)

func TestErrorsNameTheCauseAndNeverThePassword(t *testing.T) {
	t.Parallel()
	down, dsn := testserver.FreeAddr(t), newDatabase(t)
	for dsn, want := range map[string]string{
		"app:hunter2@tcp(" + down + ")/shop":            "refused",
		"mysql://app:hunter2@" + down + "/shop":         "refused",
		"mysql://app:%hunter2@" + down + "/shop":        "cannot parse the DSN",
		"app:hunter2/x@tcp(" + down + ")":               "cannot parse the DSN",
		"app:hunter2@tcp(" + down + ")/":                "names no database",
		strings.Replace(dsn, "root", "root:hunter2", 1): "Access denied",
		dsn + "&autocommit=0":                           "autocommit is off",
	} {
		_, err := mysql.Open(t.Context(), dsn)
		if storetest.WantError(t, err, want); strings.Contains(err.Error(), "hu") {
			t.Errorf("the error shows the password: %v", err)
		}
	}
}

func TestAServerThatIsUnsafeOrKilled(t *testing.T) {
	t.Parallel()
	server := testserver.StartMySQL(t, "--log-bin=binlog")
	dsn := server.NewDatabase(t)
	l := open(t, dsn)
	running := storetest.Want(t, l, storetest.NewClaim(), ledger.Yours)
	for _, test := range []struct{ setting, bad, good, want string }{
		{"read_only", "1", "0", "read-only"},
		{"innodb_flush_log_at_trx_commit", "2", "1", "set innodb_flush_log_at_trx_commit to 1"},
		{"sync_binlog", "0", "1", "set sync_binlog to 1"},
	} {
		storetest.Must(t, server.Exec("SET GLOBAL "+test.setting+" = "+test.bad))
		_, openErr := mysql.Open(t.Context(), dsn)
		_, claimErr := l.Claim(t.Context(), running)
		_, txErr := l.Transact(t.Context(), storetest.NewClaim(), storetest.Commit)
		for _, err := range []error{openErr, claimErr, txErr, l.Finish(t.Context(), running, nil), l.Release(t.Context(), running)} {
			storetest.WantError(t, err, test.want)
		}
		storetest.Must(t, server.Exec("SET GLOBAL "+test.setting+" = "+test.good))
	}
	_, err := mysql.Open(t.Context(), dsn+"&binlog_format='STATEMENT'")
	storetest.WantError(t, err, "binlog_format")

	committed, refused := storetest.NewClaim(), storetest.NewClaim()
	storetest.Must(t, storetest.Hold(t, l, committed)())
	server.Kill()
	_, err = l.Claim(t.Context(), refused)
	storetest.WantError(t, err, "refused")
	storetest.Must(t, server.Start())
	storetest.Want(t, l, storetest.Retry(running), ledger.Running)
	storetest.Want(t, l, storetest.Retry(committed), ledger.Finished)
	storetest.Want(t, l, storetest.Retry(refused), ledger.Yours) // a restart raises no horizon
}

func TestAnotherEngineIsRefused(t *testing.T) {
	t.Parallel()
	dsn := newDatabase(t)
	storetest.Exec(t, open(t, dsn).DB(), "ALTER TABLE dogen_records ENGINE = MyISAM")
	_, err := mysql.Open(t.Context(), dsn)
	storetest.WantError(t, err, "dogen_records uses MyISAM")
}

// A trigger stands in for a tablespace that has no room.
func TestAFullTable(t *testing.T) {
	t.Parallel()
	l := open(t, newDatabase(t))
	storetest.Exec(t, l.DB(), `CREATE TRIGGER no_room BEFORE INSERT ON dogen_records FOR EACH ROW
		SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1114, MESSAGE_TEXT = 'The table is full'`)
	_, claimErr := l.Claim(t.Context(), storetest.NewClaim())
	_, txErr := l.Transact(t.Context(), storetest.NewClaim(), storetest.Commit)
	if !errors.Is(claimErr, ledger.ErrFull) || !errors.Is(txErr, ledger.ErrFull) {
		t.Errorf("got %v and %v, want ErrFull", claimErr, txErr)
	}
}

// Each case leaves the tables as a promoted replica or a restored backup has them.
func TestLostCommitsRaiseTheHorizons(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		change string
		opts   []ledger.Option
		want   ledger.State
	}{
		{"identity = 'the old primary'", nil, ledger.Stale},
		{"identity = 'the old primary'", []ledger.Option{mysql.LosslessFailover()}, ledger.Yours},
		{"position = 0", []ledger.Option{mysql.LosslessFailover()}, ledger.Stale},
	} {
		l := open(t, newDatabase(t), test.opts...)
		lost := storetest.Want(t, l, storetest.NewClaim(), ledger.Yours)
		storetest.Exec(t, l.DB(), "DELETE FROM dogen_records")
		storetest.Exec(t, l.DB(), "UPDATE dogen_server SET "+test.change)
		storetest.Want(t, l, storetest.Retry(lost), test.want)
		storetest.Want(t, l, storetest.NewClaim(), ledger.Yours)
	}
}

func TestAReturnToAnOldPrimaryRaisesTheHorizons(t *testing.T) {
	t.Parallel()
	l := open(t, newDatabase(t))
	storetest.Exec(t, l.DB(), "CREATE TABLE old_primary AS SELECT identity, position + 1000 AS position FROM dogen_server")
	storetest.Exec(t, l.DB(), "UPDATE dogen_server SET identity = 'the old primary'")
	_, err := l.Claim(t.Context(), storetest.NewClaim()) // notices the move
	storetest.Must(t, err)
	lost := storetest.Want(t, l, storetest.NewClaim(), ledger.Yours)
	storetest.Exec(t, l.DB(), "DELETE FROM dogen_records")
	storetest.Exec(t, l.DB(), "UPDATE dogen_server AS s, old_primary AS o SET s.identity = o.identity, s.position = o.position")
	storetest.Want(t, l, storetest.Retry(lost), ledger.Stale)
}

// InnoDB shows a commit before its log is written, so a crash can take back a position
// that another replica has just set. OpenExisting makes no commit of its own in between.
func TestAPositionThatWasOnlyReadMayBeLost(t *testing.T) {
	t.Parallel()
	dsn := newDatabase(t)
	first, err := mysql.Open(t.Context(), dsn)
	storetest.Must(t, err)
	running, unsent := storetest.Want(t, first, storetest.NewClaim(), ledger.Yours), storetest.NewClaim()
	storetest.Must(t, first.Close())

	l, err := mysql.OpenExisting(t.Context(), dsn)
	storetest.Exec(t, storetest.Opened(t, l, err).DB(), "UPDATE dogen_server SET position = position + 1")
	storetest.Want(t, l, storetest.Retry(running), ledger.Running)
	storetest.Exec(t, l.DB(), "UPDATE dogen_server SET position = position - 1")
	storetest.Want(t, l, storetest.Retry(unsent), ledger.Yours)
}

func TestAProcessThatHasJustStartedNoticesARestore(t *testing.T) {
	t.Parallel()
	dsn := newDatabase(t)
	first, err := mysql.Open(t.Context(), dsn)
	storetest.Must(t, err)
	storetest.Exec(t, first.DB(), "CREATE TABLE backup AS SELECT position FROM dogen_server")
	storetest.Must(t, first.Close())

	l := open(t, dsn)
	lost := storetest.Want(t, l, storetest.NewClaim(), ledger.Yours)
	storetest.Exec(t, l.DB(), "DELETE FROM dogen_records")
	storetest.Exec(t, l.DB(), "UPDATE dogen_server AS s, backup AS b SET s.position = b.position")
	storetest.Want(t, l, storetest.Retry(lost), ledger.Stale)
}
