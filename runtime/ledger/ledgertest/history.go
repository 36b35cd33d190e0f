package ledgertest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/dogen/dogen/runtime/ledger"
)

// An operation is one call of a ledger's method, and what it returned.
type operation struct {
	method  string
	claim   ledger.Claim
	outcome string
	record  bool // whether Transact's verdict is to record

	answer   ledger.Record
	notOwner bool
}

func (o *operation) apply(ctx context.Context, l ledger.Ledger) (err error) {
	switch o.method {
	case "Claim":
		o.answer, err = l.Claim(ctx, o.claim)
	case "Renew":
		err = l.Renew(ctx, o.claim)
	case "Finish":
		err = l.Finish(ctx, o.claim, []byte(o.outcome))
	case "Release":
		return l.Release(ctx, o.claim)
	case "Transact":
		o.answer, err = l.(ledger.Transactor).Transact(ctx, o.claim, func(*sql.Tx) ledger.Verdict {
			return ledger.Verdict{Record: o.record, Outcome: []byte(o.outcome)}
		})
	}
	if o.notOwner = errors.Is(err, ledger.ErrNotOwner); o.notOwner {
		return nil
	}
	return err
}

func (o *operation) String() string {
	c := o.claim
	return fmt.Sprintf("%s(owner %d, fingerprint %d, lease %v, takeover %t, old %t, outcome %q, record %t) = %v %q, not owner %t",
		o.method, c.Owner, c.Fingerprint[0], c.Lease, c.TakeOver, !c.Stamp.IsZero(), o.outcome, o.record, o.answer.State, o.answer.Outcome, o.notOwner)
}

// A model is one record as the contract describes it. A lease that is not long
// may have lapsed at any time.
type model struct {
	exists, finished bool
	owner            uint64
	fingerprint      ledger.Digest
	lease            time.Duration
	outcome          string
}

// step reports whether o could have returned what it did, and what follows.
func (m model) step(o *operation) (bool, model) {
	owned := m.exists && m.owner == o.claim.Owner
	switch o.method {
	case "Renew":
		if !owned || m.finished {
			return o.notOwner, m
		}
		m.lease = o.claim.Lease
		return !o.notOwner, m
	case "Finish":
		if owned && !m.finished {
			m.finished, m.outcome = true, o.outcome
		}
		return o.notOwner != owned, m
	case "Release":
		if owned && !m.finished {
			return true, model{}
		}
		return true, m
	}
	ok, next := m.claim(o.claim, o.answer)
	if o.method == "Transact" && o.answer.State == ledger.Yours {
		if !o.record {
			return ok, m
		}
		next.finished, next.outcome = true, o.outcome
	}
	return ok, next
}

func (m model) claim(c ledger.Claim, got ledger.Record) (bool, model) {
	mine := model{exists: true, owner: c.Owner, fingerprint: c.Fingerprint, lease: c.Lease}
	switch {
	case !m.exists && !c.Stamp.IsZero():
		return got.State == ledger.Stale, m
	case !m.exists:
		return got.State == ledger.Yours, mine
	case got.Fingerprint != m.fingerprint:
		return false, m
	case m.finished:
		return got.State == ledger.Finished && string(got.Outcome) == m.outcome, m
	case m.owner == c.Owner:
		return got.State == ledger.Yours, m
	case m.lease == 0:
		return got.State == ledger.Taken, m
	case m.lease == long || got.State == ledger.Running:
		return got.State == ledger.Running, m
	case c.TakeOver && c.Fingerprint == m.fingerprint:
		return got.State == ledger.Yours, mine
	}
	return got.State == ledger.Abandoned, m
}

func randomOperation(r *rand.Rand, id ledger.Digest, transactions bool) *operation {
	methods := []string{"Claim", "Claim", "Claim", "Claim", "Renew", "Release", "Release", "Finish"}
	if transactions {
		methods = append(methods, "Transact", "Transact")
	}
	o := &operation{method: methods[r.IntN(len(methods))], outcome: fmt.Sprint(r.IntN(1000)), record: r.IntN(3) == 0}
	o.claim = ledger.Claim{
		ID:          id,
		Fingerprint: ledger.Digest{byte(1 + r.IntN(5)/4)},
		Owner:       r.Uint64N(3),
		Lease:       []time.Duration{0, time.Microsecond, time.Microsecond, long}[r.IntN(4)],
		TakeOver:    r.IntN(2) == 0,
	}
	if o.method == "Renew" || o.claim.TakeOver {
		o.claim.Lease = max(o.claim.Lease, time.Microsecond)
	}
	if o.method == "Transact" {
		o.claim.Lease = long // a store may end a transaction whose lease lapses
	}
	if r.IntN(8) == 0 {
		o.claim.Stamp = ancient
	}
	return o
}

// linearizable has a few owners fight over one record after another, and looks
// for an order of their operations that the contract allows.
func linearizable(s *suite, transactions bool) {
	const records, clients, each = 25, 5, 4
	contract := porcupine.Model{
		Init: func() any { return model{} },
		Step: func(state, input, _ any) (bool, any) {
			o := input.(*operation)
			if transactions && o.answer.State == ledger.Running {
				return true, state // a transaction may have held the ID, and then rolled back
			}
			return state.(model).step(o)
		},
	}
	var clock atomic.Int64
	for seed := range uint64(records) {
		id := digest()
		history := make([]porcupine.Operation, clients*each)
		s.together(clients, func(client int) error {
			r := rand.New(rand.NewPCG(seed, uint64(client)))
			for i := range each {
				o := randomOperation(r, id, transactions)
				call := clock.Add(1)
				if err := o.apply(s.ctx(), s.replica(client)); err != nil {
					return fmt.Errorf("%s: %w", o.method, err)
				}
				history[client*each+i] = porcupine.Operation{ClientId: client, Input: o, Call: call, Return: clock.Add(1)}
			}
			return nil
		})
		if !porcupine.CheckOperations(contract, history) {
			slices.SortFunc(history, func(a, b porcupine.Operation) int { return int(a.Call - b.Call) })
			var text strings.Builder
			for _, o := range history {
				fmt.Fprintf(&text, "\n%4d to %4d: %v", o.Call, o.Return, o.Input)
			}
			s.Fatalf("no order of these operations on one record keeps the contract:%s", &text)
		}
	}
}
