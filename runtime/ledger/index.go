package ledger

import "hash/maphash"

// An index finds a record's slot by its id. A Go map would hold each id a second
// time, and miss the cache three times where this misses it once.
//
// It is a hash table with linear probing, in shards so that growing it never
// holds up claims for long.
type index struct {
	seed    maphash.Seed // callers choose their keys, and must not be able to crowd a shard
	records *slab
	shards  [256]shard
}

type shard struct {
	cells []cell // a power of two of them, and at least a quarter empty
	used  int
}

// A cell is empty if its hash is zero.
type cell struct {
	hash uint32
	slot slot
}

func (x *index) locate(id Digest) (*shard, uint32) {
	h := maphash.Comparable(x.seed, id)
	return &x.shards[h>>56], max(uint32(h), 1)
}

func (x *index) find(id Digest) (slot, bool) {
	sh, hash := x.locate(id)
	if sh.used == 0 {
		return 0, false
	}
	for i := sh.wrap(hash); sh.cells[i].hash != 0; i = sh.wrap(i + 1) {
		if c := sh.cells[i]; c.hash == hash && x.records.at(c.slot).id == id {
			return c.slot, true
		}
	}
	return 0, false
}

// add enters a record that is not in the index.
func (x *index) add(s slot) {
	sh, hash := x.locate(x.records.at(s).id)
	if sh.used++; 4*sh.used > 3*len(sh.cells) {
		old := sh.cells
		sh.cells = make([]cell, max(2*len(old), 8))
		for _, c := range old {
			if c.hash != 0 {
				sh.place(c)
			}
		}
	}
	sh.place(cell{hash, s})
}

// remove takes out a record that is in the index. Cells that were pushed past it
// move back, so that no search stops short at the gap.
func (x *index) remove(s slot) {
	sh, hash := x.locate(x.records.at(s).id)
	gap := sh.wrap(hash)
	for sh.cells[gap] != (cell{hash, s}) {
		gap = sh.wrap(gap + 1)
	}
	for i := sh.wrap(gap + 1); sh.cells[i].hash != 0; i = sh.wrap(i + 1) {
		if pushed := sh.wrap(i - sh.cells[i].hash); pushed >= sh.wrap(i-gap) {
			sh.cells[gap], gap = sh.cells[i], i
		}
	}
	sh.cells[gap] = cell{}
	sh.used--
}

func (sh *shard) wrap(i uint32) uint32 { return i & uint32(len(sh.cells)-1) }

func (sh *shard) place(c cell) {
	i := sh.wrap(c.hash)
	for sh.cells[i].hash != 0 {
		i = sh.wrap(i + 1)
	}
	sh.cells[i] = c
}
