package httpclient

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/httpwire"
)

var errSettleRedirected = errors.New("the handler ran, and asked for the request to be sent elsewhere, which a settle cannot do")

// retrace looks at the redirects that led to the request. It notes whether they left
// the first host, and whether a handler wrote one. It reports whether one answered an
// unsafe request, which may have run whatever becomes of this one.
func (f *fetch) retrace() (unsafeHop bool) {
	for hop := f.request; hop.Response != nil && hop.Response.Request != nil; {
		f.handled = f.handled || hop.Response.Header[wire.HeaderHandler] != nil
		hop = hop.Response.Request
		unsafeHop = unsafeHop || !httpwire.IsSafe(cmp.Or(hop.Method, http.MethodGet))
		f.offHost = f.offHost || hop.URL.Host != f.request.URL.Host || hop.URL.Scheme != f.request.URL.Scheme
	}
	// A settle has found a stored redirect, and goes on as its call would have.
	if f.handled && httpwire.IsSafe(f.request.Method) && f.request.Header[wire.HeaderSettle] != nil {
		f.request.Header = f.request.Header.Clone()
		delete(f.request.Header, wire.HeaderSettle)
		delete(f.request.Header, wire.HeaderKey)
	}
	return unsafeHop
}

// asksToResend reports whether something before the handler redirects the request
// with its method and body.
func asksToResend(r *http.Response) bool {
	return (r.StatusCode == http.StatusTemporaryRedirect || r.StatusCode == http.StatusPermanentRedirect) && r.Header[wire.HeaderHandler] == nil
}
