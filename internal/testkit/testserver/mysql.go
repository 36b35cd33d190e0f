package testserver

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	_ "github.com/go-sql-driver/mysql" // registers the driver "mysql"
)

// A MySQL is a throwaway server of MySQL or MariaDB, whichever the first mysqld in
// PATH is. Its root has no password, and it syncs its commits as a real one does.
type MySQL struct {
	daemon
	// MariaDB says which of the two it is.
	MariaDB   bool
	databases atomic.Int64
}

// StartMySQL runs a server of the test's own until the test ends. Each flag is one
// of mysqld's. Use it to stop or kill the server; otherwise [SharedMySQL] saves
// some seconds.
func StartMySQL(t testing.TB, flags ...string) *MySQL {
	t.Helper()
	m := newMySQL(t, flags)
	t.Cleanup(m.remove)
	return m
}

// SharedMySQL returns the one server of this test binary, which the first use
// starts. The package's TestMain must call [Run].
func SharedMySQL(t testing.TB) *MySQL {
	t.Helper()
	return share(func() *MySQL { return newMySQL(t, nil) })
}

func newMySQL(t testing.TB, flags []string) *MySQL {
	t.Helper()
	program := Program(t, "mysqld", "/usr/sbin")
	version, err := exec.Command(program, "--version").CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, version)
	}
	m := &MySQL{MariaDB: bytes.Contains(version, []byte("MariaDB"))}
	install := []string{program, "--initialize-insecure"}
	if m.MariaDB {
		install = []string{Program(t, "mariadb-install-db"), "--auth-root-authentication-method=normal", "--skip-test-db"}
	}
	m.create(t, func(host, port string) error {
		// Servers that share a tmpdir delete each other's temporary tables as they start.
		common := []string{"--no-defaults", "--datadir=" + filepath.Join(m.dir, "data"), "--tmpdir=" + m.dir}
		if os.Geteuid() == 0 {
			common = append(common, "--user=root")
		}
		if out, err := command(install[0], slices.Concat(common, install[1:], []string{"--innodb-flush-log-at-trx-commit=0"})...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", install[0], err, out)
		}
		m.argv = slices.Concat([]string{program}, common, []string{
			"--bind-address=" + host, "--port=" + port, "--server-id=" + port, "--socket=" + filepath.Join(m.dir, "socket"),
			"--max-connections=500", "--sync-binlog=1", "--loose-mysqlx=OFF",
		}, flags)
		m.ready = func() error { return m.Exec("DO 1") }
		return nil
	})
	return m
}

// NewDatabase creates an empty database, which lasts as long as the server, and
// returns root's DSN for it, which has a query already.
func (m *MySQL) NewDatabase(t testing.TB) string {
	t.Helper()
	name := fmt.Sprint("test", m.databases.Add(1))
	if err := m.Exec("CREATE DATABASE " + name); err != nil {
		t.Fatal(err)
	}
	return m.dsn(name)
}

func (m *MySQL) dsn(database string) string {
	return "root@tcp(" + m.addr + ")/" + database + "?tls=false"
}

// Exec runs statements as root.
func (m *MySQL) Exec(statements string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	db, err := sql.Open("mysql", m.dsn("")+"&multiStatements=true")
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, statements)
	return err
}
