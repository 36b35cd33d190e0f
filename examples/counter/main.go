// Counter serves named counters from an SQLite file, adds one to each name on its
// command line, and stops. Run it again, and the counts go on.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
)

func main() {
	path := flag.String("db", filepath.Join(os.TempDir(), "dogen-counter.db"), "the SQLite file")
	if flag.Parse(); flag.NArg() == 0 {
		log.Fatal("usage: counter [-db file] name...")
	}
	if err := run(context.Background(), os.Stdout, *path, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, w io.Writer, path string, names []string) (err error) {
	store, err := sqlite.Open(ctx, path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	if _, err := store.DB().ExecContext(ctx, schema); err != nil {
		return err
	}

	objects := NewCounterObjects(opener(store.DB()), store)
	server := httptest.NewServer(objects)
	defer server.Close()

	counters := NewCounterNamespace(do.HTTP(server.URL))
	for _, name := range names {
		count, err := counters.GetByName(name, do.MaxRetries(2)).Add(ctx, 1)
		if err != nil {
			return err
		}
		fmt.Fprintln(w, name, count)
	}
	return objects.Shutdown(ctx)
}
