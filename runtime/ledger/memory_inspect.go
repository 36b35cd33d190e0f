package ledger

import (
	"context"
	"slices"
	"time"
)

var _ Inspector = (*Memory)(nil)

// Status implements [Inspector]. Claims wait while it counts.
func (m *Memory) Status(context.Context) (Status, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	status := Status{
		Now: time.UnixMicro(m.advanceClock()), Counts: map[State]int{},
		RandomHorizon: time.UnixMicro(m.random.horizon), ChosenHorizon: time.UnixMicro(m.chosen.horizon),
	}
	for s := range m.slots {
		e := m.entry(s)
		if IsFence(e.Fingerprint) {
			status.Fences++
		} else {
			status.Counts[e.State]++
		}
		if status.Oldest.IsZero() || e.Date.Before(status.Oldest) {
			status.Oldest = e.Date
		}
	}
	return status, nil
}

// Leased implements [Inspector].
func (m *Memory) Leased(_ context.Context, limit int) ([]Entry, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.advanceClock()
	var entries []Entry
	for s := range m.slots {
		if r := m.records.at(s); r.leaseEnd != 0 && !IsFence(r.fingerprint) {
			entries = append(entries, m.entry(s))
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return a.Date.Compare(b.Date) })
	return entries[:min(len(entries), max(limit, 0))], nil
}

// Lookup implements [Inspector].
func (m *Memory) Lookup(_ context.Context, id Digest) (Entry, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.advanceClock()
	if s, ok := m.index.find(id); ok {
		return m.entry(s), nil
	}
	return Entry{}, nil
}

// slots yields the slot of every record.
func (m *Memory) slots(yield func(slot) bool) {
	for i := range m.index.shards {
		for _, c := range m.index.shards[i].cells {
			if c.hash != 0 && !yield(c.slot) {
				return
			}
		}
	}
}

func (m *Memory) entry(s slot) Entry {
	r, now := m.records.at(s), time.UnixMicro(m.clock)
	e := Entry{ID: r.id, Record: m.claimExisting(s, Claim{Owner: ^r.owner}, now), Chosen: r.chosen, Date: time.UnixMicro(r.date), Label: m.labels[s]}
	e.Now = now
	return e
}
