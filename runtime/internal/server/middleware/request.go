package middleware

import (
	"net/http"
	"strings"
)

// serveCopy gives the handler inner, which is a copy of the request, and then carries
// back what it set. net/http removes uploads from disk through the original, and outer
// handlers read the route there. They may be reading it now, so only changes are written.
func (x *exchange) serveCopy(w http.ResponseWriter, inner *http.Request) {
	defer func() {
		r := x.r
		carry(&r.MultipartForm, inner.MultipartForm)
		carry(&r.Method, inner.Method)
		carry(&r.URL, inner.URL)
		carry(&r.Host, inner.Host)
		carry(&r.RemoteAddr, inner.RemoteAddr)
		if r.Form == nil && inner.Form != nil {
			r.Form = inner.Form
		}
		if r.PostForm == nil && inner.PostForm != nil {
			r.PostForm = inner.PostForm
		}
		if r.Pattern == inner.Pattern {
			return
		}
		r.Pattern = inner.Pattern
		for _, wildcard := range strings.Split(r.Pattern, "{")[1:] {
			if end := strings.IndexAny(wildcard, ".:}"); end > 0 {
				r.SetPathValue(wildcard[:end], inner.PathValue(wildcard[:end]))
			}
		}
	}()
	x.next.ServeHTTP(w, inner)
}

func carry[T comparable](to *T, value T) {
	if *to != value {
		*to = value
	}
}
