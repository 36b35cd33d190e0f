package flow

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dogen/dogen/internal/shared/retry"
)

const (
	renewalsPerLease = 5

	// spreadMargin is by how many runs a process may lead the least busy one before it
	// queues the runs that it starts.
	spreadMargin = 16
)

// A keeper renews the lease of a launched engine, and requeues the runs that nothing
// is executing: those of a process whose lease has run out, and those that this
// process has claimed without beginning them.
//
// Safety does not rest on the lease. A requeued run refuses the writes of its earlier
// execution, so a process that was only slow loses time and nothing else.
type keeper struct {
	engine *Engine
	lease  lease
	peers  atomic.Pointer[peers]

	renewed     time.Time
	steadySince time.Time // no renewal has failed or come late since then
	checks      int       // that are still to be made for stranded runs
	suspects    claims    // not being executed at the last check
}

// newKeeper takes the engine's lease.
func newKeeper(e *Engine) (*keeper, error) {
	now := time.Now()
	k := &keeper{engine: e, lease: lease{rand.Text(), e.process, e.leaseLength}, renewed: now, steadySince: now}
	p, err := e.backend.tables.renew(e.ctx, k.lease, 0, true)
	k.peers.Store(&p)
	return k, err
}

// run returns when the engine closes.
func (k *keeper) run() {
	e := k.engine
	var failing bool
	for retry.Sleep(e.ctx, k.lease.length/renewalsPerLease); e.ctx.Err() == nil; retry.Sleep(e.ctx, k.lease.length/renewalsPerLease) {
		err := k.tick()
		if err != nil && !failing && e.ctx.Err() == nil {
			e.logger.Warn("dogen: cannot renew the lease or take over runs; trying again", "process", e.process, "error", err.Error())
		}
		failing = err != nil
	}
}

func (k *keeper) tick() error {
	e, t := k.engine, k.engine.backend.tables
	ctx, cancel := context.WithTimeout(e.ctx, max(k.lease.length, closeWait))
	defer cancel()
	p, err := t.renew(ctx, k.lease, e.backend.driving.len(), false)
	now := time.Now()
	if err != nil || now.Sub(k.renewed) > k.lease.length {
		k.steadySince = now
		e.backend.mayHaveStranded.Store(true) // others may have taken this process's runs
	}
	if err != nil {
		return err
	}
	k.renewed = now
	k.peers.Store(&p)

	// After an outage of the database every lease has run out. So give the others
	// time to renew theirs.
	if p.expired && now.Sub(k.steadySince) >= k.lease.length/2 {
		ids, err := t.requeueExpired(ctx)
		if err != nil {
			return err
		}
		k.report("dogen: took runs from a process whose lease ran out", ids)
	}
	if e.backend.mayHaveStranded.Swap(false) {
		k.checks = renewalsPerLease // a commit whose reply was lost may take effect later
	}
	// The runs of a living namesake would look stranded.
	if (k.checks > 0 || len(k.suspects) > 0) && !p.namesake {
		return k.check(ctx)
	}
	return nil
}

// check compares the runs that belong to this process with those that it is executing.
// That reads a row for each run, so it is done only after a failure that may have stranded one.
//
// A run is stranded if the reply to its claim was lost, if its orchestrator is not
// registered here, or if its end could not be stored. A run that was claimed a moment
// ago looks the same, so it takes two checks to find one.
func (k *keeper) check(ctx context.Context) error {
	e := k.engine
	e.mu.Lock()
	executions := slices.Collect(maps.Values(e.executions))
	e.mu.Unlock()
	owned, err := e.backend.tables.claimsOf(ctx, e.process)
	if err != nil {
		return err
	}
	for _, r := range executions {
		if _, ok := owned[r.id]; !ok {
			r.halt(errNotOwner)
		}
	}
	maps.DeleteFunc(owned, func(id, _ string) bool { return e.backend.driving.has(id) })
	stranded := claims{}
	for id, token := range owned {
		if earlier, ok := k.suspects[id]; ok && earlier == token {
			stranded[id] = token
		}
	}
	k.checks, k.suspects = k.checks-1, owned
	if len(stranded) == 0 {
		return nil
	}
	ids, err := e.backend.tables.requeueClaims(ctx, stranded)
	if err == nil {
		k.report("dogen: requeued runs that this process had claimed and was not executing", ids)
	}
	return err
}

func (k *keeper) report(message string, ids []string) {
	if len(ids) > 0 {
		k.engine.logger.Warn(message, "process", k.engine.process, "runs", len(ids), "first", ids[0])
	}
}

// busierThanPeers reports whether a new run had better go to another process.
func (k *keeper) busierThanPeers() bool {
	p := k.peers.Load()
	return p.living > 0 && k.engine.backend.driving.len() > p.fewestRuns+spreadMargin
}

// HandOver is [Engine.Close] for a process that will not come back. It also puts the
// process's runs in the queue, so that the others continue them at once and do not
// wait for its [Lease] to run out. ctx bounds only the queueing. If that fails, the
// engine is closed all the same, and the runs move when the lease runs out.
func (e *Engine) HandOver(ctx context.Context) error {
	err := fmt.Errorf("flow: handing over: %w", errClosed)
	e.closeOnce.Do(func() {
		err = e.shutDown(func() error {
			if e.keeper.Load() == nil {
				return nil // the runs under its name, if any, are another process's
			}
			if _, err := e.backend.tables.requeueProcess(ctx, e.process); err != nil {
				return fmt.Errorf("flow: handing over: %w", err)
			}
			return nil
		})
	})
	return err
}

// TakeOver puts the running runs of a [Process] in the queue without waiting for its
// [Lease] to run out, and returns their ids. A process of a release that had no
// leases loses its runs only in this way.
//
// It is safe even if that process is alive. It can then record nothing more and
// begin no step, and a call that both of them send has one key. Only a [Step]
// that it is in the middle of may run in both at once.
func (e *Engine) TakeOver(ctx context.Context, process string) (ids []string, err error) {
	if err := checkName("name of the process", process); err != nil {
		return nil, fmt.Errorf("flow: taking over: %w", err)
	}
	ctx, cancel := withCancelFrom(ctx, e.ctx)
	defer cancel()
	if ids, err = e.backend.tables.requeueProcess(ctx, process); err != nil {
		return nil, fmt.Errorf("flow: taking over from %q: %w", process, err)
	}
	return ids, nil
}
