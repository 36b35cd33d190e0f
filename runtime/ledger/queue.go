package ledger

import "container/heap"

// A queue orders records by when they are due to be dropped, which is never
// before their date. The order of arrival would not do: dropping the record of
// a caller whose clock is fast would push the horizon up to the present, and
// everyone else's calls would be stale.
type queue struct {
	entries []entry
	records *slab
}

type entry struct {
	due  int64
	slot slot
}

func (q *queue) add(s slot, due int64) {
	last := len(q.entries)
	q.entries = append(q.entries, entry{due, s})
	q.records.at(s).position = int32(last)
	heap.Fix(q, last)
}

func (q *queue) remove(s slot) { heap.Remove(q, int(q.records.at(s).position)) }

func (q *queue) postpone(s slot, due int64) {
	i := int(q.records.at(s).position)
	q.entries[i].due = due
	heap.Fix(q, i)
}

// dueBefore returns the first record, if it is due before t.
func (q *queue) dueBefore(t int64) (slot, bool) {
	if len(q.entries) == 0 || q.entries[0].due >= t {
		return 0, false
	}
	return q.entries[0].slot, true
}

func (q *queue) Len() int           { return len(q.entries) }
func (q *queue) Less(i, j int) bool { return q.entries[i].due < q.entries[j].due }

func (q *queue) Swap(i, j int) {
	q.entries[i], q.entries[j] = q.entries[j], q.entries[i]
	q.records.at(q.entries[i].slot).position = int32(i)
	q.records.at(q.entries[j].slot).position = int32(j)
}

// Push and Pop carry no value, because boxing one would allocate on every call.
func (q *queue) Push(any) { panic("use add") }

func (q *queue) Pop() any {
	q.entries = q.entries[:len(q.entries)-1]
	return nil
}
