package server

import "github.com/dogen/dogen/runtime/internal/server/admit"

// During a deploy, the attempts of one call may reach servers whose directives
// differ from each other's and from the stub's. This file holds the two rules that
// keep such a call from running twice.

// honourOnce treats a retryable method as a replay=result one, for a caller that
// holds it as not retryable, and for a redo. A server without a ledger cannot.
func (s *Server) honourOnce(r *Request) {
	if (r.Once || r.Redo != 0) && r.Policy.Retryable && s.hasLedger {
		r.Policy.Retryable, r.Policy.ReplayResult = false, true
	}
}

// useOwnKey makes the server's own key the request's. If a stub sent another key,
// it returns that key's record, which is the one that other versions claim. The
// header of a caller that is no stub, and so sends no stamp, is ignored.
func (r *Request) useOwnKey() (sent *admit.SentKey) {
	if r.OwnKey == "" {
		return nil
	}
	if r.Key != "" && r.Key != r.OwnKey && !r.Stamp.IsZero() {
		sent = &admit.SentKey{ID: r.recordID(), Chosen: r.Chosen}
	}
	r.Key, r.Chosen = r.OwnKey, true
	return sent
}
