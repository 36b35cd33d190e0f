package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/url"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

func (b bank) Deposit(ctx context.Context, payment Payment) (Receipt, error) {
	name, tx := do.Caller(ctx), ledger.Tx(ctx)
	if payment.Cents < 1 || payment.Cents > maxCents {
		return Receipt{}, ErrBadDeposit
	}
	// The key is the same in every run of this call, so the card is charged once.
	key := do.DeriveKey(ctx, "charge")
	approved, err := b.processor.charge(do.WithKey(ctx, key), charge{payment.Card, payment.Cents})
	if err != nil {
		return Receipt{}, err
	}
	if _, err := tx.ExecContext(ctx, `INSERT INTO charges VALUES ($1, $2, $3, $4)`, key, name, payment.Cents, approved); err != nil {
		return Receipt{}, err
	}
	if !approved {
		ledger.KeepWrites(ctx) // a declined charge stays on record
		return Receipt{}, ErrCardDeclined
	}
	ledger.AfterCommit(ctx, func(context.Context) { log.Printf("%q deposited %d cents", name, payment.Cents) })

	var receipt Receipt
	err = tx.QueryRowContext(ctx, `UPDATE accounts SET cents = cents + $1 WHERE name = $2 RETURNING cents`, payment.Cents, name).Scan(&receipt.Balance)
	return receipt, err
}

// A processor is the client of a card processor that honours Idempotency-Key.
type processor struct {
	url    *url.URL
	client *http.Client
}

func newProcessor(u *url.URL, next http.RoundTripper) processor {
	return processor{u, &http.Client{Transport: do.RoundTripper(next, do.DeduplicatingHosts(u.Host))}}
}

// A charge is the body of a request to the processor.
type charge struct {
	Card  string `json:"card"`
	Cents int64  `json:"cents"`
}

// charge reports whether the card was charged, under the key in ctx.
func (p processor) charge(ctx context.Context, c charge) (approved bool, err error) {
	body, err := json.Marshal(c)
	if err != nil {
		return false, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url.JoinPath("charges").String(), bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := p.client.Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusCreated:
		return true, nil
	case http.StatusPaymentRequired:
		return false, nil
	}
	return false, fmt.Errorf("%w: the processor answered %s", do.ErrOutcomeUnknown, response.Status)
}
