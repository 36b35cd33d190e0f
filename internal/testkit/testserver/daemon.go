package testserver

import (
	"net"
	"os"
	"sync"
	"syscall"
	"testing"
)

// A daemon is a server with an address and a directory of its own, which can be
// stopped and started again.
type daemon struct {
	addr        string
	dir         string
	releaseAddr func()
	argv        []string
	ready       func() error

	mu      sync.Mutex
	running *process // nil while the server is down
}

// create reserves the address and the directory, lets prepare set argv and ready,
// and starts the server.
func (d *daemon) create(t testing.TB, prepare func(host, port string) error) {
	t.Helper()
	d.addr, d.releaseAddr = reserveAddr(t)
	host, port, err := net.SplitHostPort(d.addr)
	if err == nil {
		// Not t.TempDir, which ends with one test.
		d.dir, err = os.MkdirTemp("", "dogen-server-")
	}
	if err == nil {
		err = prepare(host, port)
	}
	if err == nil {
		err = d.Start()
	}
	if err != nil {
		d.remove()
		t.Fatal(err)
	}
}

// Addr returns the server's address, such as "127.0.0.1:21345".
func (d *daemon) Addr() string { return d.addr }

// Start starts the server again after Stop or Kill, on the same address, and
// waits until it has recovered. It does nothing if the server is running.
func (d *daemon) Start() (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.running == nil {
		cmd := command(d.argv[0], d.argv[1:]...)
		cmd.Dir = d.dir
		d.running, err = launch(cmd, d.ready)
	}
	return err
}

// Stop shuts the server down cleanly, ending its connections.
func (d *daemon) Stop() { d.stop(syscall.SIGTERM) }

// Kill ends the server with SIGKILL.
func (d *daemon) Kill() { d.stop(os.Kill) }

func (d *daemon) stop(sig os.Signal) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.running != nil {
		d.running.stop(sig)
		d.running = nil
	}
}

func (d *daemon) remove() {
	d.Kill()
	d.releaseAddr()
	_ = os.RemoveAll(d.dir) // a leftover in the temporary directory fails no test
}
