// Package sqlstore holds the code that the SQLite and PostgreSQL ledgers share. It
// batches writes into one commit, applies timeouts, reads records, runs
// transactional methods, and schedules the deletion of expired records.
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
	// DefaultTimeout bounds the wait for a lock, a connection or an answer. It is
	// half of a call's default timeout, which leaves time for a retry.
	DefaultTimeout = 5 * time.Second

	// LongTimeout limits the work that no caller is waiting to retry: start-up, a
	// round of deleting expired records, and the commit of a method's writes.
	LongTimeout = 30 * time.Second
)

var errClosed = errors.New("the ledger is closed")

// Config describes a store to its [Core].
type Config struct {
	// Name starts every error.
	Name string
	// Timeout limits each operation.
	Timeout time.Duration
	// TimeoutHint names the likely causes of a timeout in this store, for errors.
	TimeoutHint string
	// IsFull reports whether a driver's error means that there is no room.
	IsFull func(error) bool
	// IsConflict reports whether a driver's error means that a transaction lost to
	// another and was certainly not committed. It may be nil.
	IsConflict func(error) bool
	// Commit applies writes in one durable transaction. It calls take once, as late
	// as it can, so that writes which arrive while it waits are included. If alone
	// is true, no other write is queued behind this one, so it may wait for locks.
	Commit func(ctx context.Context, take func() []*Write, alone bool) error
}

// A Core holds the write queue and the background goroutines of one open ledger.
type Core struct {
	Config
	errTimeout error

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	workers sync.WaitGroup

	queue        queue
	transactions txTable
}

// Start returns a running core, which must be closed.
func Start(config Config) *Core {
	k := &Core{Config: config, errTimeout: fmt.Errorf("gave up after %v: %s", config.Timeout, config.TimeoutHint)}
	k.ctx, k.cancel = context.WithCancel(context.Background())
	k.queue.wake = make(chan struct{}, 1)
	k.workers.Go(k.commitGroups)
	return k
}

// Close stops the work in the background, and fails the writes that wait.
func (k *Core) Close() {
	k.cancel()
	k.workers.Wait()
}

// WithTimeout limits ctx to the time that one operation may take.
func (k *Core) WithTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, k.Timeout, k.errTimeout)
}

// WrapError returns the error to report for an operation that failed under ctx. If
// ctx has ended it reports the context's cause, which drivers leave out.
func (k *Core) WrapError(ctx context.Context, err error) error {
	switch {
	case err == nil || errors.Is(err, ledger.ErrNotOwner):
		return err
	case k.ctx.Err() != nil:
		err = errClosed
	case errors.Is(context.Cause(ctx), k.errTimeout):
		err = context.Cause(ctx)
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		err = fmt.Errorf("%w, perhaps because %s", ctx.Err(), k.TimeoutHint)
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case k.IsFull(err):
		err = fmt.Errorf("%w: %w", ledger.ErrFull, err)
	}
	return fmt.Errorf("%s: %w", k.Name, err)
}

// RunPeriodically runs task in the background at each interval, and again at once
// while task reports that there is more to do. Of several failures in a row, only
// the first is logged.
func (k *Core) RunPeriodically(interval time.Duration, what string, task func(context.Context) (more bool, err error)) {
	k.workers.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		var more, failing bool
		for k.ctx.Err() == nil {
			if !more {
				select {
				case <-ticker.C:
				case <-k.ctx.Done():
					return
				}
			}
			ctx, cancel := context.WithTimeout(k.ctx, LongTimeout)
			again, err := task(ctx)
			cancel()
			if err != nil && !failing && k.ctx.Err() == nil {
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
	k.RunPeriodically(interval, "collect expired records", func(ctx context.Context) (bool, error) {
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
