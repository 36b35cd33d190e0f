package ledger

// A record of the memory ledger. It holds no pointer, so the garbage collector
// has nothing to scan however many there are.
type record struct {
	id          Digest
	fingerprint Digest
	owner       uint64
	date        int64
	leaseEnd    int64   // zero for no lease
	position    int32   // in the heap of its kind's queue, or else inList
	prev, next  slot    // in that queue's list
	account     account // of a chosen key
	chosen      bool
	finished    bool
}

// A slot is a record's place in a slab.
type slot uint32

const chunkSize = 256

// A slab stores records in chunks, so that growing it moves none of them.
type slab struct {
	chunks   []*[chunkSize]record
	outcomes []*[chunkSize][]byte // nil for a chunk that has had none
	next     slot
	vacant   []slot
}

func (b *slab) at(s slot) *record { return &b.chunks[s/chunkSize][s%chunkSize] }

func (b *slab) outcome(s slot) []byte {
	if chunk := b.outcomes[s/chunkSize]; chunk != nil {
		return chunk[s%chunkSize]
	}
	return nil
}

func (b *slab) setOutcome(s slot, outcome []byte) {
	if b.outcomes[s/chunkSize] == nil {
		b.outcomes[s/chunkSize] = new([chunkSize][]byte)
	}
	b.outcomes[s/chunkSize][s%chunkSize] = outcome
}

func (b *slab) add(r record) slot {
	var s slot
	if n := len(b.vacant); n > 0 {
		s, b.vacant = b.vacant[n-1], b.vacant[:n-1]
	} else {
		if s = b.next; s%chunkSize == 0 {
			b.chunks, b.outcomes = append(b.chunks, new([chunkSize]record)), append(b.outcomes, nil)
		}
		b.next++
	}
	*b.at(s) = r
	return s
}

func (b *slab) remove(s slot) { b.vacant = append(b.vacant, s) }
