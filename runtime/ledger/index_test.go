package ledger

import (
	"hash/maphash"
	"math/rand/v2"
	"testing"
)

func TestTheIndexAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	x, model := index{seed: maphash.MakeSeed(), records: new(slab)}, map[Digest]slot{}
	for range 300_000 {
		id := Digest{byte(random.IntN(256)), 15: byte(random.IntN(48))}
		want, present := model[id]
		if got, ok := x.find(id); got != want || ok != present {
			t.Fatalf("%x: got %d, %v; want %d, %v", id, got, ok, want, present)
		}
		if present {
			x.remove(want)
			x.records.remove(want)
			delete(model, id)
		} else {
			model[id] = x.records.add(record{id: id})
			x.add(model[id])
		}
	}
}
