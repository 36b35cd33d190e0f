package main

import (
	"context"
	"database/sql"
	"fmt"
	"io"

	"github.com/dogen/dogen/runtime/ledger"
)

const schema = `
	CREATE TABLE users (id INTEGER PRIMARY KEY, address TEXT NOT NULL, guide TEXT);
	CREATE TABLE emails (address TEXT NOT NULL, text TEXT NOT NULL)`

// services implements Users and Mailer. Neither checks for duplicates, and no
// table has a constraint that would catch one.
type services struct {
	db        *sql.DB
	out       io.Writer
	afterSend func()
}

func (s *services) Register(ctx context.Context, address string) (user int64, err error) {
	err = ledger.Tx(ctx).QueryRowContext(ctx, `INSERT INTO users (address) VALUES (?) RETURNING id`, address).Scan(&user)
	return user, err
}

func (s *services) AssignGuide(ctx context.Context, user int64, guide string) error {
	_, err := s.db.ExecContext(ctx, `UPDATE users SET guide = ? WHERE id = ?`, guide, user)
	return err
}

func (s *services) Send(ctx context.Context, email Email) error {
	if _, err := s.db.ExecContext(ctx, `INSERT INTO emails VALUES (?, ?)`, email.To, email.Text); err != nil {
		return err
	}
	fmt.Fprintf(s.out, "email to %s: %s\n", email.To, email.Text)
	s.afterSend()
	return nil
}
