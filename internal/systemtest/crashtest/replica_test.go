//go:build linux

package crashtest

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
)

// lease is short, so that a pause can outlast it.
const lease = time.Second

// The test binary is also the server.
func TestMain(m *testing.M) {
	if len(os.Args) == 5 && os.Args[1] == "serve" {
		log.Fatal(serve(os.Args[2], os.Args[3], os.Args[4]))
	}
	goleak.VerifyTestMain(testserver.Run(m))
}

func serve(addr, source, effectsPath string) error {
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // ends when the test does, however that ends
		os.Exit(1)
	}()
	s, err := open(context.Background(), source)
	if err != nil {
		return err
	}
	effects, err := os.OpenFile(effectsPath, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	for _, d := range []*do.Dispatcher{
		NewBankDispatcher(bank{effects}, s, do.Lease(lease)),
		NewCounterObjects(openCounter, s, do.Lease(lease)),
	} {
		mux.Handle(d.Path(), d)
	}
	return http.ListenAndServe(addr, mux)
}

// A replica is a server process that can be started again on its address.
type replica struct {
	t    *testing.T
	addr string
	args []string
	log  *os.File
	cmd  *exec.Cmd
	gone chan struct{}
}

func startReplica(t *testing.T, source, effects string) *replica {
	t.Helper()
	r := &replica{t: t, addr: testserver.FreeAddr(t)}
	r.args = []string{"serve", r.addr, source, effects}
	var err error
	r.log, err = os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	t.Cleanup(func() {
		if r.gone != nil {
			_ = r.cmd.Process.Kill() // fails only if it has gone already
			<-r.gone
		}
		check(t, r.log.Close())
	})
	r.start()
	return r
}

// start returns once the replica listens.
func (r *replica) start() {
	self, err := os.Executable()
	check(r.t, err)
	cmd, gone := exec.Command(self, r.args...), make(chan struct{})
	cmd.Stderr, cmd.Env = r.log, append(os.Environ(), "GORACE=halt_on_error=1")
	_, err = cmd.StdinPipe()
	check(r.t, err)
	check(r.t, cmd.Start())
	r.cmd, r.gone = cmd, gone
	go func() {
		defer close(gone)
		_ = cmd.Wait() // it ends only by a signal or a failure, and mustBeAlive tells which
	}()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		r.mustBeAlive()
		if conn, err := net.Dial("tcp", r.addr); err == nil {
			check(r.t, conn.Close())
			return
		}
	}
	r.t.Fatalf("the replica on %s does not listen", r.addr)
}

func (r *replica) mustBeAlive() {
	select {
	case <-r.gone:
		text, _ := os.ReadFile(r.log.Name())
		r.t.Fatalf("the replica on %s ended by itself (%v). Its log ends:\n%s", r.addr, r.cmd.ProcessState, text[max(0, len(text)-8000):])
	default:
	}
}

func (r *replica) signal(sig syscall.Signal) {
	r.mustBeAlive()
	check(r.t, r.cmd.Process.Signal(sig))
}

func (r *replica) kill() {
	r.signal(syscall.SIGKILL)
	<-r.gone
}

// pause freezes the replica for longer than its leases, and than an attempt waits.
func (r *replica) pause() {
	r.signal(syscall.SIGSTOP)
	time.Sleep(3 * lease)
	r.signal(syscall.SIGCONT)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
