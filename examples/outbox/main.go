// Outbox sells a seat. A hold that is not bought in time ends by an alarm, and a sale
// starts the run that mails its ticket, in the sale's own transaction.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
)

func main() {
	dir, err := os.MkdirTemp("", "dogen-outbox")
	if err == nil {
		err = errors.Join(run(context.Background(), os.Stdout, filepath.Join(dir, "show.db")), os.RemoveAll(dir))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, w io.Writer, path string) (err error) {
	store, err := sqlite.Open(ctx, path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	if _, err := store.DB().ExecContext(ctx, schema); err != nil {
		return err
	}
	engine, err := flow.OpenSQLite(ctx, path) // the ledger's own file
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, engine.Close()) }()

	tickets := flow.Register(engine, "ticket", mailTicket)
	objects := NewSeatObjects(func(_ context.Context, name string) (Seat, error) {
		return &seat{name, tickets}, nil
	}, store)
	flow.RegisterAlarms(engine, objects)
	if err := engine.Launch(); err != nil {
		return err
	}

	if err := sell(ctx, w, NewSeatNamespace(do.InProcess(objects)).GetByName("A1")); err != nil {
		return err
	}
	mailed, err := tickets.Await(ctx, "ticket-A1")
	if err != nil {
		return err
	}
	fmt.Fprintln(w, mailed)
	return objects.Shutdown(ctx)
}

// sell has Ann hold the seat and walk away, while Bob waits for it.
func sell(ctx context.Context, w io.Writer, s Seat) error {
	if err := s.Hold(ctx, "Ann", 100*time.Millisecond); err != nil {
		return err
	}
	fmt.Fprintln(w, "Ann holds the seat")
	for {
		err := s.Hold(ctx, "Bob", time.Hour)
		if err == nil {
			fmt.Fprintln(w, "her hold ran out, and Bob holds it")
			return s.Buy(ctx, "Bob")
		}
		if !errors.Is(err, ErrTaken) {
			return err
		}
		time.Sleep(200 * time.Millisecond)
	}
}
