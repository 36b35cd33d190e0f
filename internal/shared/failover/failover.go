// Package failover keeps a ledger safe when its database fails over to a standby,
// or is restored from a backup. It has two rules, and knows no database: the
// PostgreSQL ledger and the simulation both supply a [Database].
//
// A row that can be read may not be durable. [Guard.Read] therefore follows a read
// with a commit on the same server, which waits for the standby:
//
//	claim 1   inserts, and gives up waiting for the standby   the row is visible
//	claim 2   reads "yours", and commits to confirm that      it waits as well
//	failover  the row is gone                                 nothing has run
//
// A new server may lack the last commits of the old one. Every transaction
// therefore checks that it is on the server of the current [Term]. If it is not,
// [Guard.Run] first raises the horizons:
//
//	10:00  attempt 1 is claimed and runs, and its reply is lost
//	10:01  a standby that never got the record is promoted
//	10:02  attempt 2 finds a new timeline, so the horizons go up to 10:02,
//	       and the call, stamped 10:00, is stale
package failover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
)

// ErrMoved is the error of a transaction that changed nothing, because it was not
// on the server of its term.
var ErrMoved = errors.New("the database server has changed")

// A Database is what a [Guard] needs of a store.
type Database interface {
	// Identify describes the server that takes writes now.
	Identify(context.Context) (Server, error)
	// Adopt notes s.Lineage in the ledger and, if raise is set, raises both horizons
	// to the present, in one transaction. On another server it returns [ErrMoved].
	Adopt(ctx context.Context, s Server, raise bool) error
	// Confirm returns once all that is visible on the term's server is as durable
	// as a new commit. On another server it returns [ErrMoved].
	Confirm(context.Context, *Term) error
}

// A Server is a database server between one start and the next.
type Server struct {
	// Token differs from that of every other server, and of every other start.
	Token   string
	Lineage Lineage
	// Noted is the lineage that the ledger was last used under, or zero if the
	// ledger does not say.
	Noted Lineage
	// Position is at least that of every commit which the server has.
	Position uint64
}

// A Lineage names an unbroken history of commits. A restart does not change it.
type Lineage struct {
	System   string // changes when the data is loaded into another installation
	Timeline int64  // starts at 1, and changes with a promotion or a recovery to a point in time
	Storage  string // changes when the table of records is created anew
}

// A Term is the time during which a guard trusts one server.
type Term struct {
	// Token is the server's. It is empty before the first server is known.
	Token    string
	lineage  Lineage
	position atomic.Uint64
}

// Committed notes the position of a commit that the term's server acknowledged.
func (t *Term) Committed(position uint64) {
	for seen := t.position.Load(); position > seen && !t.position.CompareAndSwap(seen, position); {
		seen = t.position.Load()
	}
}

// A Guard applies the package's rules for one open ledger.
type Guard struct {
	db       Database
	lossless bool
	report   func(reason string)

	term     atomic.Pointer[Term]
	checking chan struct{} // a lock that a context can stop waiting for
}

// NewGuard returns a guard that trusts no server yet. With lossless, a new timeline
// alone is no sign of a loss. report is told why the horizons were raised.
func NewGuard(db Database, lossless bool, report func(reason string)) *Guard {
	g := &Guard{db: db, lossless: lossless, report: report, checking: make(chan struct{}, 1)}
	g.term.Store(&Term{})
	return g
}

// Term returns the current term.
func (g *Guard) Term() *Term { return g.term.Load() }

// Run calls op, whose transactions must fail with [ErrMoved] unless they are on the
// server of the term. It then checks the new server, and calls op again.
func (g *Guard) Run(ctx context.Context, op func(*Term) error) error {
	for {
		term := g.Term()
		err := op(term)
		if errors.Is(err, ErrMoved) {
			if err = g.check(ctx, term); err == nil || errors.Is(err, ErrMoved) {
				if err = ctx.Err(); err == nil {
					continue
				}
			}
		}
		return err
	}
}

// Read is [Guard.Run] for an op that may take its answer from rows which it did
// not write. If op says so, Read returns only once those rows are durable.
func (g *Guard) Read(ctx context.Context, op func(*Term) (fromRows bool, err error)) error {
	return g.Run(ctx, func(term *Term) error {
		fromRows, err := op(term)
		if err != nil || !fromRows {
			return err
		}
		return g.db.Confirm(ctx, term)
	})
}

// Start checks the first server now, and not when the first operation needs it.
func (g *Guard) Start(ctx context.Context) error {
	return g.Run(ctx, func(term *Term) error {
		if term.Token == "" {
			return ErrMoved
		}
		return nil
	})
}

// check begins the term that follows last, unless another goroutine has.
func (g *Guard) check(ctx context.Context, last *Term) error {
	select {
	case g.checking <- struct{}{}:
		defer func() { <-g.checking }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if g.Term() != last {
		return nil
	}
	reached := last.position.Load()
	s, err := g.db.Identify(ctx)
	if err != nil {
		return err
	}
	// A ledger that says nothing may have been through any failover that its server has.
	noted := cmp.Or(s.Noted, last.lineage, Lineage{s.Lineage.System, 1, s.Lineage.Storage})
	// The note alone would miss a return to an old primary, whose ledger still names it.
	loss := cmp.Or(g.signOfLoss(noted, reached, s), g.signOfLoss(cmp.Or(last.lineage, noted), reached, s))
	if loss != "" || s.Noted != s.Lineage {
		if err := g.db.Adopt(ctx, s, loss != ""); err != nil {
			return err
		}
	}
	next := &Term{Token: s.Token, lineage: s.Lineage}
	if loss != "" {
		g.report(loss)
	} else {
		next.Committed(reached)
	}
	g.term.Store(next)
	return nil
}

// signOfLoss says why s may lack commits, or returns "".
func (g *Guard) signOfLoss(before Lineage, reached uint64, s Server) string {
	switch now := s.Lineage; {
	case now.System != before.System:
		return fmt.Sprintf("the database system was %s, and is %s", before.System, now.System)
	case now.Storage != before.Storage:
		return "the table of records was restored, copied or rewritten"
	case now.Timeline != before.Timeline && !g.lossless:
		return fmt.Sprintf("the timeline was %d, and is %d", before.Timeline, now.Timeline)
	case s.Position < reached:
		return fmt.Sprintf("the position went back from %d to %d", reached, s.Position)
	}
	return ""
}
