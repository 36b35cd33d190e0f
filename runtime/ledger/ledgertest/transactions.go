package ledgertest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dogen/dogen/runtime/ledger"
)

var transactChecks = []check{
	transactCheck("Verdicts", long, verdicts),
	transactCheck("Refusals", long, refusals),
	transactCheck("Duplicates", long, duplicatesOfTransaction),
	transactCheck("Objects", long, objects),
	transactCheck("PanicAndDeadline", long, panicAndDeadline),
	transactCheck("WaywardMethods", long, misbehavingMethods),
	transactCheck("Copies", long, func(s *suite) { copies(s, transactAndRecord) }),
	transactCheck("RetriesRaceCollection", brief, func(s *suite) { raceCollection(s, transactAndRecord) }),
	transactCheck("Linearizable", long, func(s *suite) { linearizable(s, true) }),
}

func transactCheck(name string, retention time.Duration, run func(*suite)) check {
	return check{"Transact" + name, func(s *suite) {
		s.start(retention, retention)
		if _, ok := s.replicas[0].(ledger.Transactor); !ok {
			s.Skip("the ledger is not a Transactor")
		}
		const create = "CREATE TABLE ledgertest_effects (n integer NOT NULL)"
		if store, ok := s.replicas[0].(interface{ DB() *sql.DB }); ok { // MySQL cannot do it in a transaction
			_, err := store.DB().Exec(create)
			s.ok(create, err)
		} else {
			s.inTransaction(func(tx *sql.Tx) error {
				_, err := tx.Exec(create)
				return err
			})
		}
		run(s)
	}}
}

const effect = "INSERT INTO ledgertest_effects VALUES (1)"

func commit(outcome string) ledger.Verdict {
	return ledger.Verdict{Record: true, KeepWrites: true, Outcome: []byte(outcome)}
}

func (s *suite) transactor(i int) ledger.Transactor { return s.replica(i).(ledger.Transactor) }

// transact runs a method that has one effect, and then does what rest does.
func (s *suite) transact(ctx context.Context, c ledger.Claim, rest func(*sql.Tx) ledger.Verdict) (ledger.Record, error) {
	return s.next().(ledger.Transactor).Transact(ctx, c, func(tx *sql.Tx) ledger.Verdict {
		if _, err := tx.Exec(effect); err != nil && ctx.Err() == nil {
			s.Errorf("a method's write: %v", err)
		}
		return rest(tx)
	})
}

func (s *suite) wantTransact(what string, c ledger.Claim, v ledger.Verdict, state ledger.State) ledger.Record {
	s.Helper()
	runs := 0
	record, err := s.transact(s.ctx(), c, func(*sql.Tx) ledger.Verdict {
		runs++
		return v
	})
	s.ok(what, err)
	if record.State != state || runs > 1 || (runs == 1) != (state == ledger.Yours) {
		s.Fatalf("%s is %v and ran %d times, want %v", what, record.State, runs, state)
	}
	return record
}

func (s *suite) inTransaction(f func(*sql.Tx) error) {
	s.Helper()
	failure := errors.New("the method did not run")
	_, err := s.transactor(0).Transact(s.ctx(), newClaim(long), func(tx *sql.Tx) ledger.Verdict {
		failure = f(tx)
		return commit("")
	})
	s.ok("Transact", errors.Join(err, failure))
}

// takeEffects counts the committed effects, and clears them.
func (s *suite) takeEffects() (n int) {
	s.Helper()
	s.inTransaction(func(tx *sql.Tx) error {
		if err := tx.QueryRow("SELECT count(*) FROM ledgertest_effects").Scan(&n); err != nil {
			return err
		}
		_, err := tx.Exec("DELETE FROM ledgertest_effects")
		return err
	})
	return n
}

func (s *suite) wantEffects(what string, want int) {
	s.Helper()
	if got := s.takeEffects(); got != want {
		s.Fatalf("%s left %d effects, want %d", what, got, want)
	}
}

func verdicts(s *suite) {
	for _, test := range []struct {
		verdict ledger.Verdict
		effects int
	}{
		{commit("result"), 1},
		{ledger.Verdict{Record: true, KeepWrites: true}, 1},
		{ledger.Verdict{Record: true, Outcome: []byte("declared error")}, 0},
		{ledger.Verdict{KeepWrites: true}, 0},
		{ledger.Verdict{}, 0},
	} {
		v, c := test.verdict, newClaim(long)
		what := fmt.Sprintf("a transaction with Record %t and KeepWrites %t", v.Record, v.KeepWrites)
		s.wantTransact(what, c, v, ledger.Yours)
		s.wantEffects(what, test.effects)
		if !v.Record {
			s.wantTransact("a retry of "+what, another(c), v, ledger.Yours)
			continue
		}
		s.ok("Release", s.next().Release(s.ctx(), c))
		s.wantOutcome(what, another(c), v.Outcome)
		replay := s.wantTransact("a repeat of "+what, c, v, ledger.Finished)
		if string(replay.Outcome) != string(v.Outcome) || replay.Fingerprint != c.Fingerprint {
			s.Fatalf("a repeat of %s got %+v, want its outcome and fingerprint", what, replay)
		}
	}
}

func refusals(s *suite) {
	if s.wantTransact("a transaction older than the store", probe(newClaim(long)), commit(""), ledger.Stale).Now.Before(ancient) {
		s.Fatalf("a stale transaction's Now is not the store's clock")
	}
	s.wantTransact("a duplicate of a claim", another(s.create(newClaim(0))), commit(""), ledger.Taken)
	s.wantTransact("a duplicate of a leased claim", another(s.create(newClaim(long))), commit(""), ledger.Running)

	old := s.create(newClaim(time.Microsecond))
	s.await("a record that is not renewed", old, ledger.Abandoned)
	heir := another(old)
	heir.Lease = long
	s.wantTransact("a duplicate of an abandoned claim", heir, commit(""), ledger.Abandoned)
	heir.TakeOver = true
	s.wantTransact("a takeover that rolls back", heir, ledger.Verdict{}, ledger.Yours)
	s.want("a record whose takeover rolled back", another(old), ledger.Abandoned)
	s.wantTransact("a takeover", heir, commit("new"), ledger.Yours)
	s.wantNotOwner("Finish by the replaced owner", s.next().Finish(s.ctx(), old, nil))
	s.wantOutcome("a record that was taken over", old, []byte("new"))
}

func duplicatesOfTransaction(s *suite) {
	c := newClaim(long)
	_, err := s.transactor(0).Transact(s.ctx(), c, func(*sql.Tx) ledger.Verdict {
		for _, claim := range []claimer{transactAndRecord, ledger.Ledger.Claim} {
			for _, duplicate := range []ledger.Claim{another(c), probe(c)} {
				ctx, cancel := context.WithTimeout(s.ctx(), patience)
				if record, err := claim(s.replica(0), ctx, duplicate); err != nil || record.State != ledger.Running {
					s.Errorf("a duplicate of an open transaction got %v, %v, want running", record.State, err)
				}
				cancel()
			}
		}
		return commit("first")
	})
	s.ok("Transact", err)
	s.wantOutcome("the record", another(c), []byte("first"))
}

// objects has each call add one to what it reads, which loses updates unless the
// calls take turns and each sees the one before.
func objects(s *suite) {
	const calls = 12
	object := digest()
	var inside atomic.Int32
	s.together(calls, func(i int) error {
		c := newClaim(long)
		c.Object = object
		var failure error
		_, err := s.transactor(i).Transact(s.ctx(), c, func(tx *sql.Tx) ledger.Verdict {
			if inside.Add(1) > 1 {
				failure = errors.New("two transactions hold one object")
			}
			defer inside.Add(-1)
			_, err := tx.Exec("INSERT INTO ledgertest_effects SELECT count(*) + 1 FROM ledgertest_effects")
			failure = errors.Join(failure, err)
			// Gives a faulty store time to let a second call in. A correct store has no
			// such event to wait for.
			time.Sleep(2 * time.Millisecond)
			return commit("")
		})
		return errors.Join(err, failure)
	})
	var distinct int
	s.inTransaction(func(tx *sql.Tx) error {
		return tx.QueryRow("SELECT count(DISTINCT n) FROM ledgertest_effects").Scan(&distinct)
	})
	if distinct != calls {
		s.Fatalf("%d calls to one object counted to %d", calls, distinct)
	}
}

func panicAndDeadline(s *suite) {
	panicked := newClaim(long)
	panicked.Object = digest()
	func() {
		defer func() { _ = recover() }()
		if _, err := s.transact(s.ctx(), panicked, func(*sql.Tx) ledger.Verdict { panic("method") }); err == nil {
			s.Errorf("Transact reported no error after its method panicked")
		}
	}()
	s.wantEffects("a panic", 0)
	s.wantTransact("a retry after a panic", another(panicked), ledger.Verdict{}, ledger.Yours)

	// A store may still commit once the context has ended, but then all of it.
	late := newClaim(long)
	ctx, cancel := context.WithCancel(s.ctx())
	defer cancel()
	_, err := s.transact(ctx, late, func(*sql.Tx) ledger.Verdict {
		cancel()
		return commit("late")
	})
	if s.takeEffects() == 1 || err == nil {
		s.wantOutcome("a transaction that committed late", another(late), []byte("late"))
	} else {
		s.await("a transaction that ran out of time", late, ledger.Stale)
	}
}

// misbehavingMethods end or break their transaction, and then report success.
func misbehavingMethods(s *suite) {
	for what, statements := range map[string][]string{
		"calls Commit":               nil,
		"calls Rollback":             nil,
		"sends COMMIT":               {"COMMIT"},
		"sends ROLLBACK":             {"ROLLBACK"},
		"sends ROLLBACK and writes":  {"ROLLBACK", effect},
		"ignores a failed statement": {"INSERT INTO ledgertest_effects VALUES (NULL)"},
	} {
		for _, v := range []ledger.Verdict{commit("done"), {}} {
			c := newClaim(time.Minute)
			_, err := s.transact(s.ctx(), c, func(tx *sql.Tx) ledger.Verdict {
				switch what {
				case "calls Commit":
					_ = tx.Commit()
				case "calls Rollback":
					_ = tx.Rollback()
				}
				for _, statement := range statements {
					_, _ = tx.Exec(statement)
				}
				return v
			})
			s.ok("Release", s.next().Release(s.ctx(), c)) // as a dispatcher may, after an error
			state, effects := s.claim(probe(c)).State, s.takeEffects()
			switch {
			case effects > 0 && state != ledger.Finished && state != ledger.Taken:
				s.Fatalf("a method that %s left its writes committed, and its key %v", what, state)
			case effects == 0 && state == ledger.Finished:
				s.Fatalf("a method that %s is recorded as a success, but its writes are lost", what)
			case v.Record && err == nil && state != ledger.Finished:
				s.Fatalf("a method that %s has no record, but Transact reported no error", what)
			}
		}
	}
}
