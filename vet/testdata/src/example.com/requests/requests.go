package requests

import (
	"context"
	"crypto/rand"
	"net/http"

	"example.com/clients"
	_ "example.com/services"
	"github.com/dogen/dogen/runtime/do"
)

func retrying() {
	do.WithHTTPClient(clients.NewPersistent()) // want `^do.WithHTTPClient is given a transport that retries \(clients.Persistent\), so retries multiply`
	do.RoundTripper(&clients.Persistent{})     // want `^do.RoundTripper is given`

	client := &http.Client{Transport: clients.Traced(http.DefaultTransport)}
	do.WithHTTPClient(client)
	client.Transport = &clients.Persistent{Next: client.Transport}
	do.WithHTTPClient(client) // want `retries`
	do.WithHTTPClient(http.DefaultClient)
	do.WithHTTPClient(clients.Processor)
}

type payments struct {
	client, plain *http.Client
	base          string
}

func newPayments(client *http.Client) *payments {
	return &payments{client: client, plain: new(http.Client)}
}

var _ = newPayments(&http.Client{Transport: clients.Traced(do.RoundTripper(nil, do.IdempotentRoutes("PUT /cards/{id}")))})

func (p *payments) send(ctx context.Context, path string) {
	r, _ := http.NewRequestWithContext(ctx, http.MethodPost, p.base+path, nil)
	p.client.Do(r)
}

func (p *payments) Post(ctx context.Context) error { // want Post:"calls" Post:"effects"
	p.send(ctx, "/charges")                  // want `^services.Poster.Post is transactional and may run again, but sends a POST \(through requests.payments.send\) with no derived key; pass do.WithKey`
	clients.Processor.Post(p.base, "", nil)  // want `sends a POST with no derived key`
	p.send(do.WithKey(ctx, rand.Text()), "") // want `new on each run`
	refund, _ := http.NewRequest("PUT", p.base+"/refunds/1", nil)
	p.client.Do(refund) // want `sends a PUT`

	keyed := do.WithKey(ctx, do.DeriveKey(ctx, "charge"))
	p.send(keyed, "/charges")
	p.client.Do(refund.WithContext(keyed))
	refund.Header.Set("Idempotency-Key", do.DeriveKey(ctx, "refund"))
	p.client.Do(refund)
	card, _ := http.NewRequest("PUT", p.base+"/cards/1", nil)
	p.client.Do(card)
	read, _ := http.NewRequest("GET", p.base, nil)
	p.client.Do(read)
	p.plain.Post(p.base, "", nil)
	return nil
}

// Read runs at most once.
func (p *payments) Read(ctx context.Context) error { p.send(ctx, ""); return nil } // want Read:"calls" Read:"effects"
