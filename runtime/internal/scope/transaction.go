package scope

import "sync"

// TransactionLink stands in a chain for a transaction that waits on the call. The
// link of an object is hex, and so never contains it.
const TransactionLink = "tx"

// A Transaction holds what a transactional method has asked of its commit. It is
// safe for concurrent use.
type Transaction struct {
	mu              sync.Mutex
	keepWrites      bool
	afterCommit     []func()
	over, committed bool
}

// KeepWrites asks that the method's writes commit with its declared error.
func (t *Transaction) KeepWrites() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.keepWrites = true
}

// KeepsWrites reports whether KeepWrites was called.
func (t *Transaction) KeepsWrites() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.keepWrites
}

// AfterCommit keeps work for [Transaction.End]. If the transaction is over, it
// does the work at once after a commit, and drops it after a rollback.
func (t *Transaction) AfterCommit(work func()) {
	t.mu.Lock()
	committed := t.committed
	if !t.over {
		t.afterCommit = append(t.afterCommit, work)
	}
	t.mu.Unlock()
	if committed {
		work()
	}
}

// End marks the transaction as over, and returns the work that is now due.
func (t *Transaction) End(committed bool) (due []func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if committed {
		due = t.afterCommit
	}
	t.over, t.committed, t.afterCommit = true, committed, nil
	return due
}

func (t *Transaction) isOpen() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !t.over
}
