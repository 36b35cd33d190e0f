package ledger

// A record of the memory ledger. It holds no pointer, so the garbage collector
// has nothing to scan however many there are.
type record struct {
	id          Digest
	fingerprint Digest
	owner       uint64
	date        int64
	leaseEnd    int64   // zero for no lease
	position    int32   // in its kind's queue
	account     account // of a chosen key
	chosen      bool
	finished    bool
}

// A slot is a record's place in a slab.
type slot uint32

const chunkSize = 256

// A slab stores records in chunks, so that growing it moves none of them.
type slab struct {
	chunks []*[chunkSize]record
	next   slot
	vacant []slot
}

func (b *slab) at(s slot) *record { return &b.chunks[s/chunkSize][s%chunkSize] }

func (b *slab) add(r record) slot {
	var s slot
	if n := len(b.vacant); n > 0 {
		s, b.vacant = b.vacant[n-1], b.vacant[:n-1]
	} else {
		if s = b.next; s%chunkSize == 0 {
			b.chunks = append(b.chunks, new([chunkSize]record))
		}
		b.next++
	}
	*b.at(s) = r
	return s
}

func (b *slab) remove(s slot) { b.vacant = append(b.vacant, s) }
