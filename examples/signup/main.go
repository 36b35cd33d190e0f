// Signup shows an orchestrator that outlives its process. It serves two services,
// runs a worker that calls them, and kills the worker at the worst moment: the
// email is out, and the worker has not heard. Then it starts the worker again.
//
//	go run ./examples/signup
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
)

func main() {
	var err error
	if isWorker() {
		err = work(context.Background(), os.Args[2], os.Args[3])
	} else {
		err = demo(context.Background(), os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func isWorker() bool { return len(os.Args) == 4 && os.Args[1] == "worker" }

func demo(ctx context.Context, out io.Writer) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "signup")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	store, err := sqlite.Open(ctx, filepath.Join(dir, "services.db"))
	if err != nil {
		return err
	}
	defer store.Close()
	if _, err := store.DB().ExecContext(ctx, schema); err != nil {
		return err
	}

	// Send kills the first worker, and replies only when it is dead.
	doomed, kill := context.WithCancel(ctx)
	defer kill()
	dead := make(chan struct{})
	s := &services{db: store.DB(), out: out, afterSend: func() {
		kill()
		<-dead
	}}
	mux := http.NewServeMux()
	for _, d := range []*do.Dispatcher{NewUsersDispatcher(s, store), NewMailerDispatcher(s, store)} {
		mux.Handle(d.Path(), d)
	}
	server := httptest.NewServer(mux)
	defer server.Close()
	runWorker := func(ctx context.Context) ([]byte, error) {
		worker := exec.CommandContext(ctx, self, "worker", filepath.Join(dir, "runs.db"), server.URL)
		worker.Stderr = os.Stderr
		return worker.Output()
	}

	_, err = runWorker(doomed)
	close(dead)
	if doomed.Err() == nil {
		return errors.Join(errors.New("the worker ended before the email"), err)
	}
	fmt.Fprintln(out, "killed the worker before it got the reply; starting it again")
	report, err := runWorker(ctx)
	if err != nil {
		return err
	}

	var users, emails int
	if err := store.DB().QueryRowContext(ctx, `SELECT (SELECT count(*) FROM users), (SELECT count(*) FROM emails)`).Scan(&users, &emails); err != nil {
		return err
	}
	fmt.Fprintf(out, "%susers: %d, emails: %d\n", report, users, emails)
	return nil
}
