package replicatest

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

func TestTheStoreIsDown(t *testing.T) {
	type server interface {
		NewDatabase(testing.TB) string
		Stop()
		Start() error
	}
	stopped := func(kind storeKind, start func(*testing.T) server) {
		t.Run(kind.name, func(t *testing.T) {
			s := start(t)
			p := &pair{T: t, kind: kind, source: s.NewDatabase(t)}
			p.outage(s.Stop, func() { p.check(s.Start()) })
		})
	}
	stopped(onPostgres, func(t *testing.T) server { return testserver.StartPostgres(t) })
	stopped(onMySQL, func(t *testing.T) server { return testserver.StartMySQL(t) })
	stopped(onValkey, func(t *testing.T) server { return testserver.StartValkey(t) })
	// A file has no server to stop, so its table goes missing instead.
	t.Run("sqlite", func(t *testing.T) {
		p := &pair{T: t, kind: onSQLite, source: onSQLite.create(t)}
		exec := func(statement string) func() {
			return func() {
				_, err := p.stores[0].DB().Exec(statement)
				p.check(err)
			}
		}
		p.outage(exec("ALTER TABLE dogen_records RENAME TO away"), exec("ALTER TABLE away RENAME TO dogen_records"))
	})
}

func (p *pair) outage(down, up func()) {
	methods := slices.DeleteFunc(slices.Clone(methods), func(m method) bool { return !p.kind.runs(m) })
	p.start()
	down()
	for _, p.method = range methods {
		for server := range p.urls {
			if a := p.call(p.Context(), server, do.RetryBudget(1, 1<<62)); !errors.Is(a.err, do.ErrNotRun) {
				p.Errorf("%s: got %v, want ErrNotRun", p.method.name, a)
			}
		}
	}
	p.wantRuns(0)
	up()
	for i, m := range methods {
		p.method = m
		p.want(p.call(p.Context(), 1), i+1)
		p.wantReplay(p.call(p.Context(), 0), i+1)
	}
	p.wantRuns(int64(len(methods)))
}

// An unreliable store commits its first claims, and then misbehaves.
type unreliable struct {
	store
	lose   atomic.Int64 // how many replies are still to be lost
	resend bool
}

func (u *unreliable) Claim(ctx context.Context, c ledger.Claim) (ledger.Record, error) {
	return u.send(func() (ledger.Record, error) { return u.store.Claim(ctx, c) })
}

func (u *unreliable) Transact(ctx context.Context, c ledger.Claim, run func(*sql.Tx) ledger.Verdict) (ledger.Record, error) {
	return u.send(func() (ledger.Record, error) { return u.store.Transact(ctx, c, run) })
}

func (u *unreliable) send(claim func() (ledger.Record, error)) (ledger.Record, error) {
	record, err := claim()
	switch {
	case u.resend:
		return claim()
	case u.lose.Add(-1) >= 0:
		return ledger.Record{}, errors.New("the store's reply was lost")
	}
	return record, err
}

func TestAClaimCommitsAndItsReplyIsLost(t *testing.T) {
	for name, lost := range map[string]int64{"sent again": 0, "once": 1, "three times": 3} {
		t.Run(name, func(t *testing.T) {
			forEach(t, func(p *pair) {
				u := &unreliable{store: p.open(), resend: lost == 0}
				u.lose.Store(lost)
				p.stores[0] = u
				p.start()
				p.want(p.call(p.Context(), 0), 1)
				p.wantReplay(p.call(p.Context(), 1), 1)
				p.wantRuns(1)
			})
		})
	}
}
