package ledgertest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dogen/dogen/runtime/ledger"
)

var raceChecks = []check{
	{"Copies", func(s *suite) { s.start(long, long); copies(s, ledger.Ledger.Claim) }},
	{"RetriesRaceCollection", func(s *suite) { s.start(brief, brief); raceCollection(s, ledger.Ledger.Claim) }},
	{"Linearizable", func(s *suite) { s.start(long, long); linearizable(s, false) }},
}

// A claimer is Claim, or a Transact that records.
type claimer func(ledger.Ledger, context.Context, ledger.Claim) (ledger.Record, error)

func transactAndRecord(l ledger.Ledger, ctx context.Context, c ledger.Claim) (ledger.Record, error) {
	return l.(ledger.Transactor).Transact(ctx, c, func(*sql.Tx) ledger.Verdict { return commit("") })
}

// together runs f for 0 to n-1 at once.
func (s *suite) together(n int, f func(i int) error) {
	s.Helper()
	var wg sync.WaitGroup
	errs := make([]error, n)
	gun := make(chan struct{})
	for i := range n {
		wg.Go(func() {
			<-gun
			errs[i] = f(i)
		})
	}
	close(gun)
	wg.Wait()
	if err := errors.Join(errs...); err != nil {
		s.Fatalf("%v", err)
	}
}

func copies(s *suite, claim claimer) {
	for round := range 4 {
		c := newClaim(time.Microsecond)
		if round%2 == 1 {
			s.await("a record that is not renewed", s.create(c), ledger.Abandoned)
		}
		c.Lease, c.TakeOver = long, true
		var winners atomic.Int32
		s.together(100, func(i int) error {
			record, err := claim(s.replica(i), s.ctx(), another(c))
			if record.State == ledger.Yours {
				winners.Add(1)
			}
			return err
		})
		if n := winners.Load(); n != 1 {
			s.Fatalf("%d of 100 copies may run, want 1", n)
		}
	}
}

// raceCollection retries calls without a pause until they are forgotten, so that
// some retry arrives while its record is being dropped.
func raceCollection(s *suite, claim claimer) {
	for range 3 {
		stamp := s.now().Add(brief)
		s.together(8, func(i int) error {
			c := newClaim(0)
			c.Stamp, c.Chosen = stamp, i%2 == 0
			runs := 0
			for deadline := time.Now().Add(patience); time.Now().Before(deadline); i++ {
				record, err := claim(s.replica(i), s.ctx(), another(c))
				if err != nil || record.State == ledger.Stale {
					return err
				}
				if record.State == ledger.Yours {
					if runs++; runs > 1 {
						return errors.New("a call may run again once its record is dropped")
					}
				}
			}
			return fmt.Errorf("an expired record is still there after %v", patience)
		})
	}
}
