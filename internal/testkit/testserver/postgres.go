package testserver

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// A Postgres is a throwaway PostgreSQL server. It trusts every connection, and
// syncs its commits as a real one does.
type Postgres struct {
	program     string
	dir         string
	addr        string
	settings    []string
	releaseAddr func()
	databases   atomic.Int64

	mu      sync.Mutex
	running *process // nil while the server is down
}

// StartPostgres runs a server of the test's own until the test ends. Each
// setting is "name=value". Use it to stop or kill the server; otherwise
// [SharedPostgres] saves a second or so.
func StartPostgres(t testing.TB, settings ...string) *Postgres {
	t.Helper()
	p := newPostgres(t, settings)
	t.Cleanup(p.remove)
	return p
}

// SharedPostgres returns the one server of this test binary, which the first
// use starts. The package's TestMain must call [Run].
func SharedPostgres(t testing.TB) *Postgres {
	t.Helper()
	return share(func() *Postgres { return newPostgres(t, nil) })
}

func newPostgres(t testing.TB, settings []string) *Postgres {
	t.Helper()
	const debian = "/usr/lib/postgresql/*/bin"
	initdb := Program(t, "initdb", debian)
	p := &Postgres{program: Program(t, "postgres", filepath.Dir(initdb)), settings: settings}
	p.addr, p.releaseAddr = reserveAddr(t)
	if err := p.create(initdb, "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"); err != nil {
		p.remove()
		t.Fatal(err)
	}
	return p
}

// create fills a new directory by running a program, and starts the server.
func (p *Postgres) create(program string, args ...string) (err error) {
	// Not t.TempDir: only its owner may enter that, and it ends with one test.
	if p.dir, err = os.MkdirTemp("", "dogen-postgres-"); err != nil {
		return err
	}
	cmd, err := p.command(program, args...)
	if err != nil {
		return err
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return p.Start()
}

func (p *Postgres) command(program string, args ...string) (*exec.Cmd, error) {
	cmd := command(program, append([]string{"-D", p.dir}, args...)...)
	cmd.Dir = p.dir
	return cmd, dropRoot(cmd)
}

// Start starts the server again after Stop or Kill, on the same address, and
// waits until it has recovered. It does nothing if the server is running.
func (p *Postgres) Start() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running != nil {
		return nil
	}
	host, port, err := net.SplitHostPort(p.addr)
	if err != nil {
		return err
	}
	args := []string{"-h", host, "-p", port, "--unix_socket_directories=", "--max_connections=300", "--dynamic_shared_memory_type=mmap"}
	for _, setting := range p.settings {
		args = append(args, "-c", setting)
	}
	cmd, err := p.command(p.program, args...)
	if err != nil {
		return err
	}
	p.running, err = launch(cmd, func() error { return p.exec("SELECT 1") })
	return err
}

// Stop shuts the server down cleanly, ending its connections.
func (p *Postgres) Stop() { p.stop(syscall.SIGINT) }

// Kill ends the server with SIGKILL, so that Start has to recover from its log.
func (p *Postgres) Kill() { p.stop(os.Kill) }

func (p *Postgres) stop(sig os.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running != nil {
		p.running.stop(sig)
		p.running = nil
	}
}

// Remove ends the server and deletes its files, before the test ends.
func (p *Postgres) Remove() { p.remove() }

func (p *Postgres) remove() {
	p.stop(syscall.SIGQUIT) // at once, with no checkpoint
	p.releaseAddr()
	_ = os.RemoveAll(p.dir) // a leftover in the temporary directory fails no test
}

// NewDatabase creates an empty database, which lasts as long as the server, and
// returns the superuser's DSN for it, as a URL that has a query already.
func (p *Postgres) NewDatabase(t testing.TB) string {
	t.Helper()
	name := fmt.Sprint("test", p.databases.Add(1))
	if err := p.exec("CREATE DATABASE " + name); err != nil {
		t.Fatal(err)
	}
	return p.DSN(name)
}

// Addr returns the server's address, such as "127.0.0.1:21345".
func (p *Postgres) Addr() string { return p.addr }

// DSN returns the superuser's DSN for a database.
func (p *Postgres) DSN(database string) string { return PostgresDSN(p.addr, database) }

// PostgresDSN returns the superuser's DSN for a database at an address, as a URL
// that has a query already.
func PostgresDSN(addr, database string) string {
	return "postgres://postgres@" + addr + "/" + database + "?sslmode=disable"
}

func (p *Postgres) exec(statement string) error {
	_, err := p.query(statement)
	return err
}

// query returns the first value of a statement's answer, as text.
func (p *Postgres) query(statement string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgconn.Connect(ctx, p.DSN("postgres"))
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, statement).ReadAll()
	if err != nil || len(results[0].Rows) == 0 {
		return "", err
	}
	return string(results[0].Rows[0][0]), nil
}
