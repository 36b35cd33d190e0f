package shop

import (
	"context"
	"strconv"
	"time"
)

// Billing sends a message with more than strings and integers, both ways.
//
//do:retry
type Billing interface {
	Echo(ctx context.Context, invoice Invoice) (Invoice, error)
}

// An Invoice has floats, times, a map, a pointer and text that is not ASCII.
type Invoice struct {
	Number string            `json:"number"`
	Issued time.Time         `json:"issued"`
	Payer  *Address          `json:"payer,omitempty"`
	Labels map[string]string `json:"labels"`
	Items  []Item            `json:"items"`
	Total  float64           `json:"total"`
}

// An Address is where an invoice goes.
type Address struct {
	Name string  `json:"name"`
	City string  `json:"city"`
	Lat  float64 `json:"lat"`
	Lon  float64 `json:"lon"`
}

// An Item is one line of an invoice.
type Item struct {
	Title     string    `json:"title"`
	Price     float64   `json:"price"`
	TaxRate   float64   `json:"taxRate"`
	Delivered time.Time `json:"delivered"`
}

// NewInvoice returns an invoice of n items, and half as many labels.
func NewInvoice(n int) Invoice {
	invoice := Invoice{
		Number: "RE-2026-004711",
		Issued: time.Date(2026, 3, 14, 9, 26, 53, 589_000_000, time.UTC),
		Payer:  &Address{Name: "Müller & Söhne", City: "Zürich", Lat: 47.376887, Lon: 8.541694},
		Labels: map[string]string{},
	}
	for i := range n {
		price := float64(1999+137*i) / 100
		invoice.Items = append(invoice.Items, Item{"Thé vert 煎茶 № " + strconv.Itoa(i), price, 0.081, invoice.Issued.AddDate(0, 0, -i)})
		invoice.Labels["label-"+strconv.Itoa(i/2)] = "größe " + strconv.Itoa(i)
		invoice.Total += price
	}
	return invoice
}

// BillingImpl implements [Billing] with no work.
type BillingImpl struct{}

// Echo implements [Billing].
func (BillingImpl) Echo(_ context.Context, invoice Invoice) (Invoice, error) { return invoice, nil }
