package simulation

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// A process is one life of a server. It is also the [ledger.Ledger] that its
// dispatcher sees, with faults on the way to the store.
//
// Goroutines cannot be killed, so those of a dead process run on, cut off from
// the store and from their callers.
type process struct {
	*world
	place      int
	store      *store // nil with a cluster
	ledger     ledger.Ledger
	dispatcher *do.Dispatcher
	serving    map[*arrival]bool
	claims     map[uint64]*key // by owner: granted, and not released

	dead          bool
	pausedUntil   time.Time
	cutOffUntil   time.Time
	troubledUntil time.Time // when it last had reason to let a lease lapse
}

func (w *world) start(place int) *process {
	p := &process{world: w, place: place, store: w.shared, serving: map[*arrival]bool{}, claims: map[uint64]*key{}}
	switch {
	case w.cluster != nil:
		p.ledger = w.cluster.open(p)
	case p.store == nil:
		p.store = w.newStore()
		fallthrough
	default:
		p.ledger = p.store
	}
	p.dispatcher = w.newDispatcher(p, do.Lease(lease), do.WithLogger(slog.New(slog.DiscardHandler)))
	w.note(nil, "server %d starts", place)
	return p
}

// injectFaults crashes, pauses and cuts off one server until the faults stop.
func (w *world) injectFaults(place int) {
	for !w.faultsStopped {
		w.sleep(w.upTo(10 * time.Second))
		p, span := w.servers[place], w.upTo(4*lease)
		f := w.draw(nil, processFaults)
		switch f {
		case none:
			continue
		case pauses:
			p.pausedUntil = time.Now().Add(span)
		case storeDown:
			p.cutOffUntil = time.Now().Add(span)
		}
		w.note(nil, "that is server %d", place)
		if f == pauses || f == storeDown {
			p.markTroubled(span)
			w.sleep(span)
			continue
		}
		if f == shutsDown {
			ctx, cancel := context.WithTimeout(context.Background(), span)
			w.unlocked(func() { _ = p.dispatcher.Shutdown(ctx) }) // what is left over dies next
			cancel()
			w.sleep(time.Microsecond)
		}
		p.end()
		w.sleep(w.upTo(pick(w, 10*time.Millisecond, time.Second)))
		w.servers[place] = w.start(place)
	}
}

// end kills the process.
func (p *process) end() {
	if p.dead {
		return
	}
	p.dead = true
	p.markTroubled(0)
	for _, k := range p.claims {
		k.stranded = true
	}
	for a := range p.serving {
		p.after(a.back, func() { a.answer(nil, errReset) })
	}
	// This stops its timers. It cannot reach the store any more.
	p.pending.Go(func() { _ = p.dispatcher.Shutdown(context.Background()) })
}

func (p *process) markTroubled(span time.Duration) {
	if until := time.Now().Add(span); until.After(p.troubledUntil) {
		p.troubledUntil = until
	}
}

// elapse lets d pass, and any pause that the process is then in.
func (p *process) elapse(d time.Duration) {
	p.sleep(d)
	for time.Now().Before(p.pausedUntil) {
		p.sleep(time.Until(p.pausedUntil) + d%time.Millisecond)
	}
}

var errStore = errors.New("the store did not answer")

// callStore makes one call to the store. k is nil if the key is not known.
func (p *process) callStore(k *key, what string, apply func() error) error {
	if p.dead {
		return errStore
	}
	f, there, back := p.draw(k, storeFaults), p.shortDelay(), p.shortDelay()
	if f == slowStore {
		there, back = p.upTo(2*lease), p.upTo(2*lease)
	}
	if f != none {
		p.markTroubled(there + back)
	}
	p.elapse(there)
	switch {
	case p.dead, f == failsBefore, time.Now().Before(p.cutOffUntil):
		return errStore
	case f == appliesLate:
		p.after(p.long(), func() {
			if k != nil && what == "claim" {
				k.stranded = true // it may come after the release that was meant to undo it
			}
			p.note(k, "server %d: late %s: %v", p.place, what, apply())
		})
		return errStore
	case f == appliesTwo:
		_ = apply() // the driver lost this answer
	}
	err := apply()
	p.note(k, "server %d: %s: %v", p.place, what, err)
	if p.elapse(back); p.dead || f == failsAfter {
		return errStore
	}
	return err
}

func (p *process) Claim(ctx context.Context, c ledger.Claim) (ledger.Record, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	k := ctx.Value(arrivalKey{}).(*arrival).call.key
	var record ledger.Record
	err := p.callStore(k, "claim", func() (err error) {
		if record, err = p.ledger.Claim(ctx, c); err == nil {
			p.seen["ledger answers "+record.State.String()]++
		}
		if record.State == ledger.Yours && !ledger.IsFence(c.Fingerprint) {
			p.claims[c.Owner] = k
		}
		return err
	})
	if err != nil {
		return ledger.Record{}, err
	}
	return record, nil
}

func (p *process) Renew(ctx context.Context, c ledger.Claim) error {
	return p.write(c, "renew", func() error { return p.ledger.Renew(ctx, c) })
}

func (p *process) Finish(ctx context.Context, c ledger.Claim, outcome []byte) error {
	return p.write(c, "finish", func() error { return p.ledger.Finish(ctx, c, outcome) })
}

func (p *process) Release(ctx context.Context, c ledger.Claim) error {
	return p.write(c, "release", func() error {
		delete(p.claims, c.Owner)
		return p.ledger.Release(ctx, c)
	})
}

func (p *process) write(c ledger.Claim, what string, apply func() error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.callStore(p.claims[c.Owner], what, apply)
	if errors.Is(err, ledger.ErrNotOwner) {
		p.seen[fenced]++
	}
	return err
}
