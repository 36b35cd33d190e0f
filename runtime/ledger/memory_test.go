package ledger_test

import (
	"errors"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/runtime/ledger"
)

// A small ledger has room for ten records.
type small struct {
	*testing.T
	*ledger.Memory
}

func withSmall(t *testing.T, name string, test func(small)) {
	t.Run(name, func(t *testing.T) {
		fakeclock.Test(t, func(t *testing.T) { test(small{t, ledger.NewMemory(ledger.MaxBytes(1500))}) })
	})
}

// fresh lets a millisecond pass, and returns a claim stamped then.
func fresh(id int, chosen bool) ledger.Claim {
	time.Sleep(time.Millisecond)
	return ledger.Claim{ID: ledger.Digest{byte(id), byte(id >> 8)}, Owner: 1, Chosen: chosen, Stamp: time.Now()}
}

func (s small) want(c ledger.Claim, want ledger.State) {
	s.Helper()
	if r, err := s.Claim(s.Context(), c); r.State != want || err != nil {
		s.Fatalf("claim %d: got %v, %v; want %v", c.ID[0], r.State, err, want)
	}
}

func (s small) flood(from, to int) {
	s.Helper()
	for id := from; id < to; id++ {
		s.want(fresh(id, false), ledger.Yours)
	}
}

func duplicate(c ledger.Claim) ledger.Claim {
	c.Owner++
	return c
}

func TestAFullMemory(t *testing.T) {
	withSmall(t, "drops its oldest random keys, and refuses their retries", func(s small) {
		oldest, chosen := fresh(0, false), fresh(1, true)
		s.want(oldest, ledger.Yours)
		s.want(chosen, ledger.Yours)
		s.flood(2, 100)
		s.want(duplicate(oldest), ledger.Stale)
		s.want(duplicate(chosen), ledger.Taken)
		s.want(duplicate(fresh(99, false)), ledger.Taken)
		chosen.ID[0] = 200
		s.want(chosen, ledger.Yours) // the other horizon has not moved
	})
	withSmall(t, "drops no chosen key before its time", func(s small) {
		for id := range 8 {
			s.want(fresh(id, true), ledger.Yours)
		}
		if _, err := s.Claim(s.Context(), fresh(10, true)); !errors.Is(err, ledger.ErrFull) {
			s.Fatalf("got %v", err)
		}
		s.flood(20, 100)
		s.want(duplicate(fresh(0, true)), ledger.Taken)
		time.Sleep(24 * time.Hour)
		s.want(fresh(10, true), ledger.Yours)
	})
	withSmall(t, "keeps a leased claim, and makes room for its outcome", func(s small) {
		leased := fresh(0, false)
		leased.Lease = time.Second
		s.want(leased, ledger.Yours)
		s.flood(1, 100)
		s.want(duplicate(leased), ledger.Running)
		if err := s.Finish(s.Context(), leased, make([]byte, 2000)); !errors.Is(err, ledger.ErrFull) {
			s.Fatalf("got %v", err)
		}
		s.flood(100, 110)
		time.Sleep(time.Minute) // with its lease over, it is now the oldest
		if err := s.Finish(s.Context(), leased, make([]byte, 1000)); err != nil {
			s.Fatal(err)
		}
		s.want(duplicate(leased), ledger.Finished)
	})
	withSmall(t, "loses nothing to an outcome that cannot fit", func(s small) {
		s.flood(0, 5)
		leased := fresh(5, false)
		leased.Lease = time.Second
		s.want(leased, ledger.Yours)
		if err := s.Finish(s.Context(), leased, make([]byte, 2000)); !errors.Is(err, ledger.ErrFull) {
			s.Fatalf("got %v", err)
		}
		s.want(duplicate(fresh(0, false)), ledger.Taken)
	})
	withSmall(t, "does not let a fast clock make others stale", func(s small) {
		for id := range 200 {
			c := fresh(id, false)
			if c.Stamp = c.Stamp.Add(-2 * time.Millisecond); id%20 == 0 || id < 2 {
				c.Stamp = c.Stamp.Add(30 * time.Millisecond)
			}
			s.want(c, ledger.Yours)
		}
	})
	withSmall(t, "gets back the room of a released claim", func(s small) {
		for id := range 100 {
			c := fresh(id, true)
			if s.want(c, ledger.Yours); s.Release(s.Context(), c) != nil {
				s.Fatal("Release failed")
			}
		}
	})
}
