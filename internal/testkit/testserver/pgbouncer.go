package testserver

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const pgBouncerConfig = `
[databases]
* = host=%s port=%s user=postgres

[pgbouncer]
listen_addr = %s
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
max_client_conn = 500
default_pool_size = 60
server_login_retry = 0.1
log_connections = 0
log_disconnections = 0
%s
`

// StartPgBouncer runs PgBouncer in transaction mode until the test ends, in front of
// the PostgreSQL at serverAddr. It returns the DSN of a database behind it. Settings
// are lines of its configuration, which override those above.
func StartPgBouncer(t testing.TB, serverAddr, database string, settings ...string) string {
	t.Helper()
	program, addr := Program(t, "pgbouncer", "/usr/sbin"), FreeAddr(t)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	serverHost, serverPort, err := net.SplitHostPort(serverAddr)
	check(err)
	host, port, err := net.SplitHostPort(addr)
	check(err)
	cmd := command(program, "pgbouncer.ini")
	cmd.Dir, err = os.MkdirTemp("", "dogen-pgbouncer-") // only its owner may enter t.TempDir
	check(err)
	t.Cleanup(func() { _ = os.RemoveAll(cmd.Dir) })
	check(os.WriteFile(filepath.Join(cmd.Dir, "pgbouncer.ini"), fmt.Appendf(nil, pgBouncerConfig, serverHost, serverPort, host, port, strings.Join(settings, "\n")), 0o644))
	check(dropRoot(cmd))
	p, err := launch(cmd, func() error {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	check(err)
	t.Cleanup(func() {
		select {
		case <-p.exited:
			text := p.output.String()
			t.Logf("PgBouncer ended by itself (%v). Its log ends:\n%s", cmd.ProcessState, text[max(0, len(text)-2000):])
		default:
			p.stop(os.Kill)
		}
	})
	// Before version 1.21, PgBouncer cannot carry prepared statements.
	return PostgresDSN(addr, database) + "&default_query_exec_mode=exec"
}
