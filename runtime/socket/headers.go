package socket

import (
	"maps"
	"net/http"
	"slices"
	"strings"
)

// A proxy sees the handshake and never a call, so headers on calls could go
// around its rules. A call may therefore carry a header only if the handshake
// had that header with the value perCall when it reached the server:
//
//	the client sends     the proxy         on a call, the server sees
//	X-Tenant: per-call   passes it on      the call's value
//	X-User: per-call     sets it to ann    ann
//	X-Admin: per-call    removes it        no such header
const perCall = "per-call"

// maxDeclared is how many names a connection inherits from the one before it.
const maxDeclared = 64

// isHandshakeHeader reports whether a header belongs to the handshake itself.
func isHandshakeHeader(name string) bool {
	switch name {
	case "Host", "Connection", "Upgrade", "Origin", "Content-Length", "Transfer-Encoding", "Expect":
		return true
	}
	return strings.HasPrefix(name, "Sec-Websocket-")
}

// headerNames lists the headers that the calls on a connection may carry. A value
// is never modified.
type headerNames []string

func (d headerNames) covers(h http.Header) bool {
	for name := range h {
		if !slices.Contains(d, name) {
			return false
		}
	}
	return true
}

// with returns the names in h and in d. It leaves out those in d if there are more
// than maxDeclared.
func (d headerNames) with(h http.Header) headerNames {
	if len(d) > maxDeclared {
		d = nil
	}
	names := slices.AppendSeq(slices.Clone(d), maps.Keys(h))
	slices.Sort(names)
	return slices.Compact(names)
}

// addTo declares the names that the handshake has no value for.
func (d headerNames) addTo(handshake http.Header) {
	for _, name := range d {
		if name = http.CanonicalHeaderKey(name); handshake[name] == nil && !isHandshakeHeader(name) {
			handshake.Set(name, perCall)
		}
	}
}

// handshakeHeaders is what a handshake settled for all of a connection's calls.
type handshakeHeaders struct {
	fixed    http.Header
	declared map[string]bool
}

func splitHandshake(h http.Header) handshakeHeaders {
	split := handshakeHeaders{fixed: h.Clone(), declared: map[string]bool{}}
	for name, values := range h {
		if len(values) == 1 && values[0] == perCall {
			split.declared[name] = true
			delete(split.fixed, name)
		}
	}
	return split
}

// merge returns the headers that the dispatcher sees. They are the call's own
// copy, as over HTTP, since user code may change them.
func (h handshakeHeaders) merge(call http.Header) http.Header {
	merged := h.fixed.Clone()
	for name, values := range call {
		if h.declared[name] {
			merged[name] = values
		}
	}
	return merged
}
