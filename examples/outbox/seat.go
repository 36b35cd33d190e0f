package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dogen/dogen/runtime/flow"
	"github.com/dogen/dogen/runtime/ledger"
)

//go:generate go tool dogen

// The errors of a [Seat].
var (
	ErrTaken   = errors.New("the seat is taken")
	ErrNotHeld = errors.New("the seat is not held for this buyer")
)

// Seat is one seat of a show.
//
//do:object
//do:name show.Seat
//do:transactional
type Seat interface {
	// Hold keeps the seat for a buyer, who loses it unless Buy comes in time.
	Hold(ctx context.Context, buyer string, d time.Duration) error
	// Buy sells a held seat, and has its ticket mailed.
	Buy(ctx context.Context, buyer string) error
}

// A Ticket is the input of the orchestrator that mails it.
type Ticket struct{ Seat, Buyer string }

const schema = `CREATE TABLE IF NOT EXISTS seats (name TEXT PRIMARY KEY, buyer TEXT NOT NULL, sold BOOLEAN NOT NULL)`

type seat struct {
	name    string
	tickets *flow.Orchestrator[Ticket, string]
}

func (s *seat) Hold(ctx context.Context, buyer string, d time.Duration) error {
	if err := changeRow(ctx, ErrTaken, `INSERT INTO seats VALUES (?, ?, false) ON CONFLICT DO NOTHING`, s.name, buyer); err != nil {
		return err
	}
	return flow.SetAlarm(ctx, time.Now().Add(d))
}

// Alarm frees a seat that was held and not bought.
func (s *seat) Alarm(ctx context.Context) error {
	_, err := ledger.Tx(ctx).ExecContext(ctx, `DELETE FROM seats WHERE name = ?`, s.name)
	return err
}

func (s *seat) Buy(ctx context.Context, buyer string) error {
	if err := changeRow(ctx, ErrNotHeld, `UPDATE seats SET sold = true WHERE name = ? AND buyer = ?`, s.name, buyer); err != nil {
		return err
	}
	if err := flow.ClearAlarm(ctx); err != nil {
		return err
	}
	return s.tickets.StartTx(ctx, "ticket-"+s.name, Ticket{s.name, buyer})
}

// changeRow runs a statement, and returns ifNone if that changed no row.
func changeRow(ctx context.Context, ifNone error, statement string, args ...any) error {
	result, err := ledger.Tx(ctx).ExecContext(ctx, statement, args...)
	if err != nil {
		return err
	}
	n, err := result.RowsAffected()
	if err == nil && n == 0 {
		return ifNone
	}
	return err
}

//do:orchestrator
func mailTicket(ctx context.Context, t Ticket) (string, error) {
	return flow.Step(ctx, "mail", func(context.Context) (string, error) {
		// A real one would pass do.Key(ctx) to its mail service.
		return fmt.Sprintf("mailed the ticket for %s to %s", t.Seat, t.Buyer), nil
	})
}
