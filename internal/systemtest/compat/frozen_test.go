package compat

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/dogen/dogen/generator"
	"github.com/dogen/dogen/internal/testkit/checkout"
	"github.com/dogen/dogen/parser"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dotest"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
)

const frozenDigest = "7191c73813cecb04663ea841f59b9370a38511c138139ff3ef9f473aae86c1b7"

func TestFrozenStubIsNeverChanged(t *testing.T) {
	if got := fmt.Sprintf("%x", sha256.Sum256([]byte(checkout.Read(t, "internal/systemtest/compat/frozen.go")))); got != frozenDigest {
		t.Errorf("frozen.go was edited (its digest is %s). Users cannot be asked to edit theirs, so restore it and mend the runtime.", got)
	}
	program, err := parser.Load(t.Context(), parser.Config{})
	must(t, err)
	changes, err := generator.Plan(program)
	must(t, err)
	for _, c := range changes {
		t.Errorf("dogen would change %s; only till.dogen.go is its own, and must be up to date", c.Path)
	}
}

type books struct{}

func (books) Post(ctx context.Context, entry string) (name string, err error) {
	tx := ledger.Tx(ctx)
	if _, err := tx.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS entries (entry)`); err != nil {
		return "", err
	}
	err = tx.QueryRowContext(ctx, `INSERT INTO entries VALUES (?) RETURNING 'entry ' || rowid`, entry).Scan(&name)
	return name, err
}

// The recorded exchanges cover the rest of the frozen code.
func TestFrozenTransactionCommitsOnce(t *testing.T) {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	must(t, err)
	defer store.Close()
	link := dotest.NewLink(func() *do.Dispatcher { return NewFrozenBooksDispatcher[string](books{}, store) })
	client := NewFrozenBooksClient[string](link.Transport())

	link.Inject(dotest.Duplicate)
	for _, want := range []string{"entry 1", "entry 2"} {
		if got, err := client.Post(t.Context(), "tea"); got != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
