package ordertest

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
)

// workerVariable tells the test binary to be a worker. Its arguments are then a name,
// a DSN and the shop's URL.
const workerVariable = "ORDERTEST_WORKER"

func TestMain(m *testing.M) {
	if os.Getenv(workerVariable) == "" {
		os.Exit(testserver.Run(m).Run())
	}
	if err := work(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

// work drives runs until the process is killed, or its parent is.
func work(name, dsn, shopURL string) error {
	slog.SetLogLoggerLevel(slog.LevelError) // every kill and restart sets off warnings
	e, err := flow.OpenPostgres(context.Background(), dsn, flow.Process(name), flow.Lease(2*time.Second))
	if err != nil {
		return err
	}
	flow.Register(e, "order", checkout{NewShopClient(do.HTTP(shopURL))}.fulfil)
	if err := e.Launch(); err != nil {
		return err
	}
	fmt.Println("launched")
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

type worker struct {
	name string
	cmd  *exec.Cmd
}

// startWorker returns once the process is launched.
func startWorker(t *testing.T, name, dsn, shopURL string) worker {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	w := worker{name, exec.CommandContext(t.Context(), self, name, dsn, shopURL)}
	w.cmd.Env, w.cmd.Stderr = append(os.Environ(), workerVariable+"=1"), t.Output()
	_, err = w.cmd.StdinPipe()
	must(t, err)
	stdout, err := w.cmd.StdoutPipe()
	must(t, err)
	must(t, w.cmd.Start())
	t.Cleanup(w.kill)
	_, err = fmt.Fscanln(stdout, new(string))
	must(t, err)
	return w
}

func (w worker) kill() {
	_ = w.cmd.Process.Kill()
	_ = w.cmd.Wait()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
