package flow

import (
	"time"

	"github.com/dogen/dogen/internal/shared/retry"
)

// retentionBatch is the most runs that one transaction deletes.
const retentionBatch = 500

// deleteOldRuns applies [Retention] until the engine closes.
func (e *Engine) deleteOldRuns() {
	t := e.backend.tables
	for e.ctx.Err() == nil {
		var ids []string
		// Without the lock, a slow process could delete a new run that has an old one's id.
		err := t.exclusively(e.ctx, retentionLock, func() (err error) {
			if ids, err = t.finishedBefore(e.ctx, e.retention, retentionBatch); err != nil || len(ids) == 0 {
				return err
			}
			return e.backend.delete(e.ctx, ids...)
		})
		if err != nil && e.ctx.Err() == nil {
			e.logger.Warn("dogen: cannot delete old runs; trying again later", "error", err.Error())
		}
		if err != nil || len(ids) < retentionBatch {
			retry.Sleep(e.ctx, min(e.retention, time.Minute))
		}
	}
}
