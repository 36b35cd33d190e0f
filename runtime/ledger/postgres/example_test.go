package postgres_test

import (
	"context"
	"database/sql"
	"log"
	"os"

	"github.com/dogen/dogen/runtime/ledger/postgres"
)

func ExampleOpen() {
	ctx := context.Background()
	l, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	// Your own tables live beside the ledger's, so one transaction can write both.
	if _, err := l.DB().ExecContext(ctx, "CREATE TABLE IF NOT EXISTS accounts (name text PRIMARY KEY, cents bigint)"); err != nil {
		log.Print(err)
	}
}

func ExampleOpenDB() {
	ctx := context.Background()
	db, err := sql.Open("pgx", os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	db.SetMaxOpenConns(20)
	db.SetMaxIdleConns(20)
	l, err := postgres.OpenDB(ctx, db)
	if err != nil {
		log.Print(err)
		return
	}
	defer l.Close()
}
