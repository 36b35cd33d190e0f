package dataaccess

import (
	"context"
	"database/sql"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jmoiron/sqlx"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	authors "github.com/sqlc-dev/sqlc/examples/authors/postgresql" // what sqlc generates for pgx/v5
	gormpostgres "gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/postgres"
)

// A Store implements [Catalog].
type Store struct {
	// Ledger is for the dispatcher, and must be closed before the pool.
	Ledger *postgres.Ledger

	jobs *river.Client[pgx.Tx]
	sqlx *sqlx.DB
	gorm *gorm.DB
}

// Open opens the ledger and every library on one pool.
func Open(ctx context.Context, pool *pgxpool.Pool) (*Store, error) {
	l, err := postgres.OpenPool(ctx, pool)
	if err != nil {
		return nil, err
	}
	s := &Store{Ledger: l, sqlx: sqlx.NewDb(l.DB(), "pgx")}
	if s.jobs, err = river.NewClient(riverpgxv5.New(pool), &river.Config{}); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	if s.gorm, err = gorm.Open(gormpostgres.New(gormpostgres.Config{Conn: l.DB()})); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return s, nil
}

// An Author is a row of the table authors, for sqlx and GORM.
type Author struct {
	ID   int64
	Name string
	Bio  sql.NullString
}

// checked refuses a name only after it has been written, to show the rollback.
func checked(id int64, name string, err error) (int64, error) {
	if err == nil && name == "" {
		return 0, ErrNoName
	}
	return id, err
}

// AddWithPgx implements [Catalog].
func (s *Store) AddWithPgx(ctx context.Context, name string) (id int64, err error) {
	err = postgres.Tx(ctx).QueryRow(ctx, `INSERT INTO authors (name) VALUES ($1) RETURNING id`, name).Scan(&id)
	return checked(id, name, err)
}

// AddWithSqlc implements [Catalog].
func (s *Store) AddWithSqlc(ctx context.Context, name string) (int64, error) {
	queries := authors.New(postgres.Tx(ctx))
	author, err := queries.CreateAuthor(ctx, authors.CreateAuthorParams{Name: name})
	return checked(author.ID, name, err)
}

// Welcome is the job that greets a new author.
type Welcome struct{ AuthorID int64 }

// Kind implements [river.JobArgs].
func (Welcome) Kind() string { return "welcome" }

// AddWithRiver implements [Catalog].
func (s *Store) AddWithRiver(ctx context.Context, name string) (int64, error) {
	tx := postgres.Tx(ctx)
	author, err := authors.New(tx).CreateAuthor(ctx, authors.CreateAuthorParams{Name: name})
	if err != nil {
		return 0, err
	}
	_, err = s.jobs.InsertTx(ctx, tx, Welcome{AuthorID: author.ID}, nil)
	return checked(author.ID, name, err)
}

// AddWithSqlx implements [Catalog].
func (s *Store) AddWithSqlx(ctx context.Context, name string) (int64, error) {
	tx := &sqlx.Tx{Tx: ledger.Tx(ctx), Mapper: s.sqlx.Mapper}
	author := Author{Name: name}
	query, args, err := s.sqlx.BindNamed(`INSERT INTO authors (name) VALUES (:name) RETURNING *`, author)
	if err != nil {
		return 0, err
	}
	err = tx.GetContext(ctx, &author, query, args...)
	return checked(author.ID, name, err)
}

// inCall returns a GORM session that runs in the call's transaction.
func (s *Store) inCall(ctx context.Context) *gorm.DB {
	db := s.gorm.WithContext(ctx)
	db.Statement.ConnPool = ledger.Tx(ctx)
	return db
}

// AddWithGORM implements [Catalog].
func (s *Store) AddWithGORM(ctx context.Context, name string) (int64, error) {
	author := Author{Name: name}
	err := s.inCall(ctx).Create(&author).Error
	return checked(author.ID, name, err)
}
