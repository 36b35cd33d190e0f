package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"sync"
	"time"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/runtime/internal/store/claimstate"
	"github.com/dogen/dogen/runtime/internal/store/retention"
)

// What counts against MaxBytes: a record with its share of the index and the
// queue, and what an outcome takes besides its own bytes.
const (
	recordCost  = 144
	outcomeCost = 80
)

// expiriesPerClaim bounds the work of one claim. Each claim adds one record at
// most, so collection keeps up without a goroutine of its own.
const expiriesPerClaim = 4

// Memory is a [Ledger] for one process. Behind a load balancer it protects
// nothing: use a store that the replicas share.
//
// It is bounded. When full it drops its oldest random keys early, and refuses
// their late retries as stale. It never drops a chosen key early, and answers
// [ErrFull] instead. No caller's chosen keys can take all of its room.
type Memory struct {
	mu       sync.Mutex
	clock    int64 // microseconds, like every time below; it never runs backward
	maxBytes int
	index    index
	records  slab
	labels   map[slot]string // of the calls that are running, so not counted against maxBytes
	random   keyKind
	chosen   keyKind
	shares   shares // of the chosen keys
}

// A keyKind holds the records of one kind of key: random or chosen.
type keyKind struct {
	retention int64
	horizon   int64
	bytes     int
	queue     queue
}

// NewMemory returns an empty ledger whose horizons start now. It panics if an
// option is out of range.
func NewMemory(opts ...MemoryOption) *Memory {
	config := memoryConfig{periods: retention.Default(), maxBytes: 128 << 20}
	for _, opt := range opts {
		opt.applyToMemory(&config)
	}
	if err := errors.Join(config.periods.Validate(), policy.CheckPositive("MaxBytes", config.maxBytes)); err != nil {
		panic("ledger.NewMemory: " + err.Error())
	}
	m := &Memory{maxBytes: config.maxBytes, labels: map[slot]string{}, shares: newShares(config.maxBytes)}
	m.index.seed, m.index.records = maphash.MakeSeed(), &m.records
	start := retention.FirstHorizon()
	m.clock = start + 1
	m.random = keyKind{retention: config.periods.Random.Microseconds(), horizon: start, queue: queue{records: &m.records}}
	m.chosen = keyKind{retention: config.periods.Chosen.Microseconds(), horizon: start, queue: queue{records: &m.records}}
	return m
}

// Claim implements [Ledger].
func (m *Memory) Claim(_ context.Context, c Claim) (Record, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.UnixMicro(m.advanceClock())
	m.expire(&m.random)
	m.expire(&m.chosen)
	if s, ok := m.index.find(c.ID); ok {
		return m.claimExisting(s, c, now), nil
	}
	k := m.kindOf(c.Chosen)
	if c.IsStale(now, time.UnixMicro(k.horizon)) {
		return Record{State: Stale, Now: now}, nil
	}
	r := record{id: c.ID, fingerprint: c.Fingerprint, owner: c.Owner, date: c.Date(now).UnixMicro(), leaseEnd: m.leaseEnd(c), chosen: c.Chosen}
	if c.Chosen {
		r.account = m.shares.accountOf(c.Caller)
	}
	if err := m.reserve(&r, recordCost, recordMultiple); err != nil {
		return Record{}, err
	}
	s := m.records.add(r)
	m.index.add(s)
	k.queue.add(s, m.clock)
	if c.Label != "" {
		m.labels[s] = c.Label
	}
	return Record{State: Yours, Fingerprint: c.Fingerprint}, nil
}

func (m *Memory) claimExisting(s slot, c Claim, now time.Time) Record {
	r := m.records.at(s)
	state, takeOver := claimstate.Decide[State](claimstate.Facts{
		Finished: r.finished, Leased: r.leaseEnd != 0, LeaseEnd: r.leaseEnd, Now: m.clock,
		SameOwner: r.owner == c.Owner, SameFingerprint: r.fingerprint == c.Fingerprint, MayTakeOver: c.TakeOver,
	})
	if takeOver {
		r.owner, r.leaseEnd, r.date = c.Owner, m.leaseEnd(c), max(r.date, c.Date(now).UnixMicro())
		m.kindOf(r.chosen).queue.postpone(s, r.date)
	}
	answer := Record{State: state, Fingerprint: r.fingerprint}
	if state == Finished {
		answer.Outcome = m.records.outcome(s)
	}
	return answer
}

// Renew implements [Ledger].
func (m *Memory) Renew(_ context.Context, c Claim) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.advanceClock()
	_, r := m.owned(c)
	if r == nil || r.finished {
		return ErrNotOwner
	}
	r.leaseEnd = m.leaseEnd(c)
	return nil
}

// Finish implements [Ledger]. With no room for the outcome it returns [ErrFull],
// and an empty outcome always fits.
func (m *Memory) Finish(_ context.Context, c Claim, outcome []byte) error {
	outcome = bytes.Clone(outcome)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.advanceClock()
	s, r := m.owned(c)
	if r == nil {
		return ErrNotOwner
	}
	if r.finished {
		return nil
	}
	if len(outcome) > 0 {
		// Lease the record meanwhile, so that it is not dropped to make room for its own outcome.
		leaseEnd := r.leaseEnd
		r.leaseEnd = max(leaseEnd, m.clock+1)
		if err := m.reserve(r, outcomeCost+len(outcome), outcomeMultiple(outcome)); err != nil {
			r.leaseEnd = leaseEnd
			return err
		}
		m.records.setOutcome(s, outcome)
	}
	r.finished, r.leaseEnd = true, 0
	delete(m.labels, s)
	return nil
}

// Release implements [Ledger].
func (m *Memory) Release(_ context.Context, c Claim) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s, r := m.owned(c); r != nil && !r.finished {
		m.remove(s)
	}
	return nil
}

func (m *Memory) advanceClock() int64 {
	m.clock = max(m.clock, time.Now().UnixMicro())
	return m.clock
}

func (m *Memory) kindOf(chosen bool) *keyKind {
	if chosen {
		return &m.chosen
	}
	return &m.random
}

func (m *Memory) leaseEnd(c Claim) int64 {
	if c.Lease == 0 {
		return 0
	}
	return m.clock + c.Lease.Microseconds()
}

func (m *Memory) owned(c Claim) (slot, *record) {
	if s, ok := m.index.find(c.ID); ok && m.records.at(s).owner == c.Owner {
		return s, m.records.at(s)
	}
	return 0, nil
}

func (m *Memory) expire(k *keyKind) {
	for range expiriesPerClaim {
		if !m.dropOldest(k, m.clock-k.retention) {
			return
		}
	}
}

// reserve counts n more bytes against r, and drops old records to make room. It
// drops no random key early if dropping them all would not be enough.
func (m *Memory) reserve(r *record, n, multiple int) error {
	for r.chosen && !m.shares.allows(r.account, n, multiple) {
		if !m.dropOldest(&m.chosen, m.clock-m.chosen.retention) {
			return errShareUsed
		}
	}
	for m.random.bytes+m.chosen.bytes+n > m.maxBytes {
		if m.dropOldest(&m.chosen, m.clock-m.chosen.retention) {
			continue
		}
		if m.chosen.bytes+n > m.maxBytes || !m.dropOldest(&m.random, m.clock) {
			return fmt.Errorf("%w: raise ledger.MaxBytes", ErrFull)
		}
	}
	m.count(r, n)
	return nil
}

// count adds n bytes, which may be negative, to what r's kind and caller hold.
func (m *Memory) count(r *record, n int) {
	if m.kindOf(r.chosen).bytes += n; r.chosen {
		m.shares.add(r.account, n)
	}
}

// dropOldest drops k's oldest record if it is dated before the given time.
func (m *Memory) dropOldest(k *keyKind, before int64) bool {
	for {
		s, ok := k.queue.dueBefore(before)
		if !ok {
			return false
		}
		r := m.records.at(s)
		if r.leaseEnd <= m.clock {
			k.horizon = max(k.horizon, r.date)
			m.remove(s)
			return true
		}
		k.queue.postpone(s, r.leaseEnd)
	}
}

func (m *Memory) remove(s slot) {
	r := m.records.at(s)
	k := m.kindOf(r.chosen)
	m.count(r, -recordCost)
	if outcome := m.records.outcome(s); outcome != nil {
		m.count(r, -outcomeCost-len(outcome))
		m.records.setOutcome(s, nil)
	}
	delete(m.labels, s)
	m.index.remove(s)
	k.queue.remove(s)
	m.records.remove(s)
}
