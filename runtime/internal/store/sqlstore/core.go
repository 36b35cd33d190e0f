// Package sqlstore is what the SQLite and PostgreSQL ledgers share: group
// commit, the bounds on waiting, the reading of a record, the course of a
// transaction, and the collector's schedule.
package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/dogen/dogen/runtime/internal/store/retention"
	"github.com/dogen/dogen/runtime/ledger"
)

const (
	// DefaultWait bounds the wait for a lock, a connection or an answer. It is
	// half of a call's default timeout, which leaves time for a retry.
	DefaultWait = 5 * time.Second

	// LongWait bounds what nobody is waiting to retry: start-up, a round of
	// collection, and the commit of a method's writes.
	LongWait = 30 * time.Second
)

var errClosed = errors.New("the ledger is closed")

// Config describes a store to its [Core].
type Config struct {
	// Name starts every error.
	Name string
	// Wait is the bound on each operation.
	Wait time.Duration
	// Stuck says what it means for this store when Wait runs out.
	Stuck string
	// IsFull reports whether a driver's error means that there is no room.
	IsFull func(error) bool
	// Commit applies writes in one durable transaction. It calls take once, as
	// late as it can, so that writes which arrive while it waits are included.
	// With alone set, nobody is queued behind it, and it may wait for locks.
	Commit func(ctx context.Context, take func() []*Write, alone bool) error
}

// A Core runs one open ledger.
type Core struct {
	Config
	stuck error

	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup

	queue queue
	holds holds
}

// Start returns a running core, which must be closed.
func Start(config Config) *Core {
	k := &Core{Config: config, stuck: fmt.Errorf("gave up after %v: %s", config.Wait, config.Stuck)}
	k.life, k.end = context.WithCancel(context.Background())
	k.queue.wake = make(chan struct{}, 1)
	k.workers.Go(k.commitGroups)
	return k
}

// Close stops the work in the background, and fails the writes that wait.
func (k *Core) Close() {
	k.end()
	k.workers.Wait()
}

// Bound limits ctx to the time that one operation may take.
func (k *Core) Bound(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, k.Wait, k.stuck)
}

// Explain turns the failure of an operation under ctx into what its caller is
// told. Drivers report an ended context in many ways, none with its cause.
func (k *Core) Explain(ctx context.Context, err error) error {
	switch {
	case err == nil || errors.Is(err, ledger.ErrNotOwner):
		return err
	case k.life.Err() != nil:
		err = errClosed
	case errors.Is(context.Cause(ctx), k.stuck):
		err = context.Cause(ctx)
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		err = fmt.Errorf("%w, perhaps because %s", ctx.Err(), k.Stuck)
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case k.IsFull(err):
		err = fmt.Errorf("%w: %w", ledger.ErrFull, err)
	}
	return fmt.Errorf("%s: %w", k.Name, err)
}

// Every runs a chore in the background at each interval, and again at once
// while it reports that there is more. A run of failures is logged once.
func (k *Core) Every(interval time.Duration, what string, chore func(context.Context) (more bool, err error)) {
	k.workers.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		var more, failing bool
		for k.life.Err() == nil {
			if !more {
				select {
				case <-ticker.C:
				case <-k.life.Done():
					return
				}
			}
			ctx, cancel := context.WithTimeout(k.life, LongWait)
			again, err := chore(ctx)
			cancel()
			if err != nil && !failing && k.life.Err() == nil {
				slog.Warn("dogen: "+k.Name+" cannot "+what, "error", err)
			}
			more, failing = again && err == nil, err != nil
		}
	})
}

// CollectLimit is the most records that one transaction drops. It is several
// times [maxGroup], so collection outruns claims even when the two take turns.
const CollectLimit = 1000

// Collect keeps dropping expired records. drop takes one batch of one kind.
func (k *Core) Collect(periods retention.Periods, drop func(ctx context.Context, chosen bool, kept time.Duration) (more bool, err error)) {
	interval := max(min(periods.Random/2, periods.Chosen/2, time.Second), 10*time.Millisecond)
	k.Every(interval, "collect expired records", func(ctx context.Context) (bool, error) {
		moreRandom, err := drop(ctx, false, periods.Random)
		if err != nil {
			return false, err
		}
		moreChosen, err := drop(ctx, true, periods.Chosen)
		return moreRandom || moreChosen, err
	})
}

// Periods returns the retention that the options ask for.
func Periods(opts []ledger.Option) (retention.Periods, error) {
	periods := retention.Default()
	for _, opt := range opts {
		opt(&periods)
	}
	return periods, periods.Validate()
}
