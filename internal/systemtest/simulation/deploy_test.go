package simulation

import (
	"slices"

	"github.com/dogen/dogen/internal/testkit/nextversion"
	"github.com/dogen/dogen/runtime/do"
)

// What a simulation of deploys must come across to mean anything.
const (
	bothVersions = "deploy: a call reaches both versions"
	heldToOne    = "deploy: a retryable version replays to a stub that is not"
	bothKeys     = "deploy: a server claims its own key and the stub's"
)

// A deploy is the state of a world whose servers and stubs are of either version.
type deploy struct {
	changedServers map[*process]bool
	changedStubs   map[*call]bool
}

// startDeploy mixes versions in some of the worlds whose replicas share a store.
func (w *world) startDeploy() {
	if w.storage != strict || w.rand.IntN(4) != 0 {
		return
	}
	w.deploy = &deploy{changedServers: map[*process]bool{}, changedStubs: map[*call]bool{}}
	w.keepsRandom = w.keepsChosen // a call may have a record of each kind
	w.note(nil, "two versions run side by side, and all keys are kept %v", w.keepsChosen)
}

// newDispatcher returns the dispatcher of a server that is starting.
func (w *world) newDispatcher(p *process, opts ...do.ServerOption) *do.Dispatcher {
	if w.deploy == nil || w.rand.IntN(2) == 0 {
		return NewServiceDispatcher(body{w}, p, opts...)
	}
	w.deploy.changedServers[p] = true
	return nextversion.NewServiceDispatcher(body{w}, p, opts...)
}

// newStub returns the stub that makes a call.
func (w *world) newStub(c *call, t *do.Transport, opts []do.ClientOption) Service {
	if w.deploy == nil || w.rand.IntN(2) == 0 {
		return NewServiceClient(t, opts...)
	}
	w.deploy.changedStubs[c] = true
	return nextversion.NewServiceClient(t, opts...)
}

func (m method) retryableIn(isChanged bool) bool {
	if isChanged {
		return m.name == "Unmarked"
	}
	return m.retryable
}

func (m method) keyedIn(isChanged bool) bool {
	if isChanged {
		return m.name == "Stored" || m.name == "Both"
	}
	return m.keyed
}

// judgeDeploy holds a key to what is promised across versions. A call whose stub
// holds the method as not retryable runs at most once, and a server's own key
// lets one run through.
func (w *world) judgeDeploy(k *key) {
	d, m := w.deploy, k.method
	for i, second := range k.runs {
		for _, first := range k.runs[:i] {
			oneCall := first.call == second.call && !m.retryableIn(d.changedStubs[first.call])
			oneKey := m.keyedIn(d.changedServers[first.process]) && m.keyedIn(d.changedServers[second.process])
			if (oneCall || oneKey) && !w.allowsBothRuns(first, second) {
				w.violate(k, ranTwice, "%s by %v, and %s by %v", first.name, first.attempt, second.name, second.attempt)
			}
		}
	}
	for i, a := range k.replies {
		isChanged := d.changedServers[a.process]
		if slices.ContainsFunc(k.replies[:i], func(b *arrival) bool { return b.call == a.call && d.changedServers[b.process] != isChanged }) {
			w.seen[bothVersions]++
		}
		if a.reply.Replayed && m.retryableIn(isChanged) && !m.retryableIn(d.changedStubs[a.call]) {
			w.seen[heldToOne]++
		}
		if m.keyedIn(isChanged) && a.original.Key != k.chosen {
			w.seen[bothKeys]++
		}
	}
}
