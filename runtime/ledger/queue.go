package ledger

import "container/heap"

// A queue orders records by when they are due to be dropped, which is never
// before their date. The order of arrival would not do: dropping the record of
// a caller whose clock is fast would push the horizon up to the present, and
// everyone else's calls would be stale.
//
// Most records are dated as they arrive, and so come in order. They go in a list, from
// which taking one touches two records where a heap would touch twenty.
type queue struct {
	records     *slab
	listed      int
	first, last slot    // of the list, whose records are due at their date
	entries     []entry // a heap of the others
}

type entry struct {
	due  int64
	slot slot
}

// inList is the position of a record that is not in the heap.
const inList = -1

// add enters a new record, at a time that never runs backward.
func (q *queue) add(s slot, now int64) {
	r := q.records.at(s)
	if r.date != now {
		q.addToHeap(s, r.date)
		return
	}
	if q.listed++; q.listed == 1 {
		q.first = s
	} else {
		q.records.at(q.last).next = s
	}
	r.position, r.prev, q.last = inList, q.last, s
}

func (q *queue) addToHeap(s slot, due int64) {
	last := len(q.entries)
	q.entries = append(q.entries, entry{due, s})
	q.records.at(s).position = int32(last)
	heap.Fix(q, last)
}

func (q *queue) remove(s slot) {
	r := q.records.at(s)
	if r.position != inList {
		heap.Remove(q, int(r.position))
		return
	}
	switch q.listed--; s {
	case q.first:
		q.first = r.next
	case q.last:
		q.last = r.prev
	default:
		q.records.at(r.prev).next, q.records.at(r.next).prev = r.next, r.prev
	}
}

func (q *queue) postpone(s slot, due int64) {
	q.remove(s)
	q.addToHeap(s, due)
}

// dueBefore returns the first record, if it is due before t.
func (q *queue) dueBefore(t int64) (slot, bool) {
	first := entry{due: t}
	if q.listed > 0 {
		first = entry{q.records.at(q.first).date, q.first}
	}
	if len(q.entries) > 0 && q.entries[0].due < first.due {
		first = q.entries[0]
	}
	return first.slot, first.due < t
}

func (q *queue) Len() int           { return len(q.entries) }
func (q *queue) Less(i, j int) bool { return q.entries[i].due < q.entries[j].due }

func (q *queue) Swap(i, j int) {
	q.entries[i], q.entries[j] = q.entries[j], q.entries[i]
	q.records.at(q.entries[i].slot).position = int32(i)
	q.records.at(q.entries[j].slot).position = int32(j)
}

// Push and Pop carry no value, because boxing one would allocate on every call.
func (q *queue) Push(any) { panic("use addToHeap") }

func (q *queue) Pop() any {
	q.entries = q.entries[:len(q.entries)-1]
	return nil
}
