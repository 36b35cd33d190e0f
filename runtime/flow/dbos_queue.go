package flow

import (
	"context"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

// queuePrefix and an orchestrator's name make the name of its queue.
const queuePrefix = "dogen:"

// queueOf returns the queue in which the runs of an orchestrator wait for a process.
// A process listens only to the queues of the orchestrators that it has registered.
func queueOf(orchestrator string) string { return queuePrefix + orchestrator }

// A process takes at most claimBatch runs from a queue in each claimInterval, so
// that a backlog spreads over the processes.
const (
	claimInterval = 250 * time.Millisecond
	claimBatch    = 100
)

// declareQueues stores the queues of the orchestrators, and returns their names.
func (b *backend) declareQueues(orchestrators []string) (queues []string, err error) {
	for _, name := range orchestrators {
		// DBOS has no batch size. A rate limit with a period this short acts as one.
		_, err := dbos.RegisterQueue(b.root, queueOf(name), dbos.WithQueueBasePollingInterval(claimInterval),
			dbos.WithRateLimiter(&dbos.RateLimiter{Limit: claimBatch, Period: time.Millisecond}))
		if err != nil {
			return nil, err
		}
		queues = append(queues, queueOf(name))
	}
	return queues, nil
}

// launch starts executing the runs in the queues.
func (b *backend) launch(queues []string) error {
	dbos.ListenQueues(b.root, append(queues, queuePrefix)...) // an empty list would mean every queue
	return dbos.Launch(b.root)
}

// enqueue stores a new run for any process to execute, or returns errIDTaken.
func (b *backend) enqueue(ctx context.Context, p *program, id, input string, extra ...dbos.EnqueueOption) error {
	_, err := dbos.Enqueue[string](dbos.From(b.root, ctx), queueOf(p.name), p.name, input, append(extra,
		dbos.WithEnqueueConfigName(p.name), dbos.WithEnqueueClassName("program"),
		dbos.WithEnqueueWorkflowID(id), dbos.WithEnqueueWorkflowIDReusePolicy(dbos.WorkflowIDReusePolicyReject))...)
	return startError(err)
}
