// Package dataaccess shows a transactional method that writes with each of pgx, sqlc,
// River, sqlx and GORM. Whichever it uses, the writes commit with the call's record.
// It is a module of its own, so that dogen does not require those libraries.
package dataaccess

import (
	"context"
	"errors"
)

//go:generate go tool dogen

// ErrNoName refuses an author without a name.
var ErrNoName = errors.New("an author needs a name")

// Catalog adds an author in five ways. Each returns the author's ID.
//
//do:transactional
type Catalog interface {
	AddWithPgx(ctx context.Context, name string) (int64, error)
	AddWithSqlc(ctx context.Context, name string) (int64, error)
	// AddWithRiver also queues a job that welcomes the author.
	AddWithRiver(ctx context.Context, name string) (int64, error)
	AddWithSqlx(ctx context.Context, name string) (int64, error)
	AddWithGORM(ctx context.Context, name string) (int64, error)
}
