package dataaccess

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"gorm.io/gorm"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
)

func TestMain(m *testing.M) { os.Exit(testserver.Run(m).Run()) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// open returns a store, and a function that counts the committed rows of a table.
func open(t *testing.T) (_ *Store, count func(table string) int) {
	ctx := t.Context()
	pool := must(pgxpool.New(ctx, testserver.SharedPostgres(t).NewDatabase(t)))
	t.Cleanup(pool.Close)
	must(pool.Exec(ctx, `CREATE TABLE authors (id bigserial PRIMARY KEY, name text NOT NULL, bio text)`))
	must(must(rivermigrate.New(riverpgxv5.New(pool), nil)).Migrate(ctx, rivermigrate.DirectionUp, nil))
	s := must(Open(ctx, pool))
	t.Cleanup(func() { s.Ledger.Close() })
	return s, func(table string) (n int) {
		if err := pool.QueryRow(ctx, "SELECT count(*) FROM "+table).Scan(&n); err != nil {
			t.Fatal(err)
		}
		return n
	}
}

func serve(s *Store, impl Catalog) Catalog {
	return NewCatalogClient(do.InProcess(NewCatalogDispatcher(impl, s.Ledger)))
}

func TestEachLibraryCommitsOnceAndRollsBack(t *testing.T) {
	s, count := open(t)
	c := serve(s, s)
	for library, add := range map[string]func(context.Context, string) (int64, error){
		"pgx": c.AddWithPgx, "sqlc": c.AddWithSqlc, "River": c.AddWithRiver, "sqlx": c.AddWithSqlx, "GORM": c.AddWithGORM,
	} {
		before, keyed := count("authors"), do.WithKey(t.Context(), "k")
		if _, err := add(t.Context(), ""); !errors.Is(err, ErrNoName) {
			t.Errorf("%s: got %v, want ErrNoName", library, err)
		}
		if first, replay := must(add(keyed, "Ann")), must(add(keyed, "Ann")); first == 0 || replay != first {
			t.Errorf("%s: the call got the ID %d, and its replay %d", library, first, replay)
		}
		if added := count("authors") - before; added != 1 {
			t.Errorf("%s added %d authors, want 1", library, added)
		}
	}
	if jobs := count("river_job"); jobs != 1 {
		t.Errorf("River has %d jobs, want 1", jobs)
	}
}

// nested adds an author in each of two GORM transactions, and fails the first.
type nested struct{ *Store }

func (n nested) AddWithGORM(ctx context.Context, name string) (int64, error) {
	create := func(tx *gorm.DB) error { return tx.Create(&Author{Name: name}).Error }
	_ = n.inCall(ctx).Transaction(func(tx *gorm.DB) error { return errors.Join(create(tx), ErrNoName) })
	return checked(0, name, n.inCall(ctx).Transaction(create))
}

func TestGORMsTransactionIsASavepoint(t *testing.T) {
	s, count := open(t)
	c := serve(s, nested{s})
	if _, err := c.AddWithGORM(t.Context(), ""); !errors.Is(err, ErrNoName) {
		t.Errorf("got %v, want ErrNoName", err)
	}
	must(c.AddWithGORM(t.Context(), "Ann"))
	if n := count("authors"); n != 1 {
		t.Errorf("%d authors were added, want 1", n)
	}
}
