package ledger

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTheQueueAlwaysGivesTheRecordThatIsDueFirst(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	q, due := queue{records: new(slab)}, map[slot]int64{}
	for now := range int64(20_000) {
		slots := slices.Sorted(maps.Keys(due))
		if random.IntN(16) >= len(slots) {
			date := now + max(0, random.Int64N(60)-40)
			s := q.records.add(record{date: date})
			q.add(s, now)
			due[s] = date
		} else if s := slots[random.IntN(len(slots))]; random.IntN(4) == 0 {
			due[s] += random.Int64N(20)
			q.postpone(s, due[s])
		} else {
			q.remove(s)
			q.records.remove(s)
			delete(due, s)
		}
		want := slices.Min(append(slices.Collect(maps.Values(due)), math.MaxInt64))
		if s, ok := q.dueBefore(math.MaxInt64); ok != (len(due) > 0) || ok && due[s] != want {
			t.Fatalf("at %d got slot %d (%t) of %v", now, s, ok, due)
		}
		if s, ok := q.dueBefore(want); ok {
			t.Fatalf("at %d slot %d of %v is due before %d", now, s, due, want)
		}
	}
}
