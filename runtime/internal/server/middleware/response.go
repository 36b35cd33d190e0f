package middleware

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/dogen/dogen/internal/shared/wire"
)

// A stored response has trailers among its headers, under [http.TrailerPrefix]. If the
// handler flushed it, flushedAt holds how much of the body was written by then, which
// decides what content type net/http sniffs and whether it sends a length. That is no
// valid name for a header, so a server that does not know it drops it.
const flushedAt = "Do:Flushed"

// unstored are the headers that belong to one response or to one connection.
var unstored = []string{
	"Set-Cookie", "Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
	"Te", "Transfer-Encoding", "Upgrade",
}

// listed returns the names that a header such as Connection or Trailer lists.
func listed(h http.Header, header string) (names []string) {
	for _, value := range h[header] {
		for name := range strings.SplitSeq(value, ",") {
			names = append(names, http.CanonicalHeaderKey(strings.TrimSpace(name)))
		}
	}
	return names
}

// changes returns what a handler has done to the headers. A header without values is
// one that it removed, or one that net/http is not to add.
func changes(before, after http.Header) http.Header {
	changed := http.Header{}
	for name, values := range after {
		if old, had := before[name]; !had || !slices.Equal(values, old) {
			changed[name] = slices.Clone(values)
		}
	}
	for name := range before {
		if _, kept := after[name]; !kept && name != "Content-Type" { // without one, net/http sniffs
			changed[name] = nil
		}
	}
	return changed
}

// addTrailers adds the trailers in final to the header that a response began with.
func addTrailers(header, final http.Header) {
	for _, name := range listed(final, "Trailer") {
		if values := final[name]; len(values) > 0 {
			header[http.TrailerPrefix+name] = slices.Clone(values)
		}
	}
	for name, values := range final {
		if strings.HasPrefix(name, http.TrailerPrefix) {
			header[name] = slices.Clone(values)
		}
	}
}

// storable returns a header without what a replay leaves out, and its size.
func storable(header http.Header) (_ http.Header, size int) {
	hopByHop := listed(header, "Connection")
	kept := http.Header{}
	for name, values := range header {
		if canonical := http.CanonicalHeaderKey(name); !slices.Contains(unstored, canonical) && !slices.Contains(hopByHop, canonical) {
			kept[name] = values
			size += len(name) + len(strings.Join(values, ""))
		}
	}
	return kept, size
}

// writeResponse writes a response as its handler did. A caller that has left retries,
// or not, so errors are dropped.
func writeResponse(w http.ResponseWriter, o *wire.Outcome) {
	h, body := w.Header(), o.Body
	maps.Copy(h, o.Header)
	delete(h, flushedAt)
	w.WriteHeader(o.Status)
	if n, err := strconv.Atoi(o.Header.Get(flushedAt)); err == nil && n >= 0 && n <= len(body) {
		_, _ = w.Write(body[:n])
		_ = http.NewResponseController(w).Flush()
		body = body[n:]
	}
	_, _ = w.Write(body)
	for _, name := range listed(h, "Trailer") {
		delete(h, name) // or a trailer that was a header too would be sent twice
	}
}
