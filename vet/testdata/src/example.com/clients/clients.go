// Package clients makes HTTP clients, as a library does.
package clients

import (
	"net/http"

	"github.com/dogen/dogen/runtime/do"
)

var Processor = &http.Client{Transport: do.RoundTripper(nil)}

type Persistent struct{ Next http.RoundTripper }

func (p *Persistent) RoundTrip(r *http.Request) (*http.Response, error) { return p.send(r) }

func (p *Persistent) send(r *http.Request) (resp *http.Response, err error) {
	for range 3 {
		if resp, err = p.Next.RoundTrip(r); err == nil && resp.StatusCode < 500 {
			break
		}
	}
	return resp, err
}

func NewPersistent() *http.Client { return &http.Client{Transport: &Persistent{}} }

type traced struct{ next http.RoundTripper }

func (t traced) RoundTrip(r *http.Request) (*http.Response, error) {
	for range r.Header {
	}
	return t.next.RoundTrip(r)
}

func Traced(next http.RoundTripper) http.RoundTripper { return traced{next} }
