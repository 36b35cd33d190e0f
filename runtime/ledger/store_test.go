package ledger_test

import (
	"bytes"
	"context"
	"sync"
	"testing"
	"time"

	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/ledgertest"
)

// A mapStore is a user's own ledger, made with nothing but the exported API.
type mapStore struct {
	sync.Mutex
	records  map[ledger.Digest]*mapRecord
	kept     map[bool]time.Duration // by kind, as horizons is
	horizons map[bool]time.Time
}

type mapRecord struct {
	ledger.Stored
	chosen bool
	date   time.Time
}

func newMapStore(opts ...ledger.Option) (*mapStore, error) {
	random, chosen, err := ledger.RetentionOf(opts...)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	return &mapStore{
		records:  map[ledger.Digest]*mapRecord{},
		kept:     map[bool]time.Duration{false: random, true: chosen},
		horizons: map[bool]time.Time{false: now, true: now},
	}, nil
}

func (s *mapStore) Claim(_ context.Context, c ledger.Claim) (ledger.Record, error) {
	s.Lock()
	defer s.Unlock()
	now := time.Now()
	s.dropExpired(now)
	r, found := s.records[c.ID]
	if found {
		if answer, takeOver := c.Decide(r.Stored, now); !takeOver {
			return answer, nil
		}
	} else if c.IsStale(now, s.horizons[c.Chosen]) {
		return ledger.Record{State: ledger.Stale, Now: now}, nil
	} else {
		r = &mapRecord{Stored: ledger.Stored{Fingerprint: c.Fingerprint}, chosen: c.Chosen}
		s.records[c.ID] = r
	}
	r.Owner, r.date, r.LeaseEnd = c.Owner, later(r.date, c.Date(now)), time.Time{}
	if c.Lease != 0 {
		r.LeaseEnd = now.Add(c.Lease)
	}
	return ledger.Record{State: ledger.Yours, Fingerprint: c.Fingerprint}, nil
}

func (s *mapStore) dropExpired(now time.Time) {
	for id, r := range s.records {
		if now.Sub(r.date) > s.kept[r.chosen] && !r.LeaseEnd.After(now) {
			s.horizons[r.chosen] = later(s.horizons[r.chosen], r.date)
			delete(s.records, id)
		}
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (s *mapStore) Renew(_ context.Context, c ledger.Claim) error {
	s.Lock()
	defer s.Unlock()
	r := s.records[c.ID]
	if r == nil || r.Owner != c.Owner || r.Finished {
		return ledger.ErrNotOwner
	}
	r.LeaseEnd = time.Now().Add(c.Lease)
	return nil
}

func (s *mapStore) Finish(_ context.Context, c ledger.Claim, outcome []byte) error {
	s.Lock()
	defer s.Unlock()
	r := s.records[c.ID]
	if r == nil || r.Owner != c.Owner {
		return ledger.ErrNotOwner
	}
	if !r.Finished {
		r.Finished, r.Outcome, r.LeaseEnd = true, bytes.Clone(outcome), time.Time{}
	}
	return nil
}

func (s *mapStore) Release(_ context.Context, c ledger.Claim) error {
	s.Lock()
	defer s.Unlock()
	if r := s.records[c.ID]; r != nil && r.Owner == c.Owner && !r.Finished {
		delete(s.records, c.ID)
	}
	return nil
}

func TestAStoreMadeOfTheExportedPartsConforms(t *testing.T) {
	ledgertest.Run(t, func(t *testing.T, config ledgertest.Config) []ledger.Ledger {
		s, err := newMapStore(ledger.Retention(config.Random, config.Chosen))
		if err != nil {
			t.Fatal(err)
		}
		return []ledger.Ledger{s}
	})
}

func TestRetentionOf(t *testing.T) {
	if random, chosen, err := ledger.RetentionOf(); random != 5*time.Minute || chosen != 24*time.Hour || err != nil {
		t.Errorf("the defaults are %v, %v, %v", random, chosen, err)
	}
	if _, _, err := ledger.RetentionOf(ledger.Retention(0, time.Hour)); err == nil {
		t.Error("a retention of zero is accepted")
	}
}
