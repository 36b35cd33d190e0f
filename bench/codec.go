package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/dogen/dogen/bench/shop"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

const invoiceItems = 10

// An invoiceEcho takes an invoice there and back.
type invoiceEcho func(context.Context, shop.Invoice) (shop.Invoice, error)

func echoInProcess(store ledger.Ledger) invoiceEcho {
	return shop.NewBillingClient(do.InProcess(shop.NewBillingDispatcher(shop.BillingImpl{}, store))).Echo
}

// echoByJSON encodes and decodes the two messages, and does nothing else.
func echoByJSON(_ context.Context, invoice shop.Invoice) (shop.Invoice, error) {
	for range 2 {
		text, err := json.Marshal(&invoice)
		if invoice = (shop.Invoice{}); err == nil {
			err = json.Unmarshal(text, &invoice)
		}
		if err != nil {
			return invoice, err
		}
	}
	return invoice, nil
}

func (echo invoiceEcho) of(sent shop.Invoice) func(context.Context) error {
	return func(ctx context.Context) error {
		got, err := echo(ctx, sent)
		return verify(got.Total, sent.Total, err)
	}
}

// codec compares a whole call in one process with encoding/json alone, for invoices
// of three sizes.
func (r *report) codec() {
	own := echoInProcess(fullLedger())
	var invoices []shop.Invoice
	var calls []func(context.Context) error
	for _, times := range []int{1, 10, 100} {
		invoice := shop.NewInvoice(times * invoiceItems)
		invoices, calls = append(invoices, invoice), append(calls, own.of(invoice), invoiceEcho(echoByJSON).of(invoice))
	}
	samples := interleave(calls, r.rounds, func(call func(context.Context) error) sample { return round(call, 1, r.span) })
	took := func(i int) float64 { return median(samples[i], func(s sample) float64 { return s.micros }) }

	table("An invoice each way, in one process", "items", "bytes", "dogen, whole call: µs", "encoding/json alone: µs", "× encoding/json")
	for i, invoice := range invoices {
		row(fmt.Sprint(len(invoice.Items)), fmt.Sprint(len(must(json.Marshal(invoice)))),
			fmt.Sprintf("%.1f", took(2*i)), fmt.Sprintf("%.1f", took(2*i+1)), fmt.Sprintf("%.2f", took(2*i)/took(2*i+1)))
		if i == 0 {
			r.atMost("An invoice: a call's time over encoding/json's", took(0)/took(1), 0.7)
		} else {
			r.atMost(fmt.Sprintf("An invoice of %d items: its time over that of a tenth as many", len(invoice.Items)), took(2*i)/took(2*i-2), 12)
		}
	}
}
