package main

import (
	"encoding/json"
	"net/http"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// mockProcessor stands in for a card processor. It declines the card "declined", and
// calls take for any other. Like a real one, it answers a repeated Idempotency-Key
// with its first response.
func mockProcessor(take func(charge)) http.Handler {
	return do.Middleware(ledger.NewMemory(), do.ReplayResult())(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var c charge
		switch err := json.NewDecoder(r.Body).Decode(&c); {
		case err != nil:
			http.Error(w, err.Error(), http.StatusBadRequest)
		case c.Card == "declined":
			w.WriteHeader(http.StatusPaymentRequired)
		default:
			take(c)
			w.WriteHeader(http.StatusCreated)
		}
	}))
}
