package middleware

import (
	"bufio"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/httpwire"
)

// A recorder passes a handler's response on as it is written, and keeps a copy
// if the outcome is to be stored.
type recorder struct {
	w      http.ResponseWriter
	before http.Header // what outer handlers had set; they set it again for a replay
	keep   bool
	room   int

	status int
	header http.Header
	body   []byte
}

func newRecorder(w http.ResponseWriter, keep bool, room int) *recorder {
	return &recorder{w: w, before: w.Header().Clone(), keep: keep, room: room}
}

// unstored are the headers that belong to one response or to one connection.
var unstored = []string{
	"Set-Cookie", "Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
	"Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

func (r *recorder) Header() http.Header { return r.w.Header() }

// Unwrap serves [http.ResponseController].
func (r *recorder) Unwrap() http.ResponseWriter { return r.w }

func (r *recorder) WriteHeader(status int) {
	if status >= http.StatusOK {
		r.begin(status)
	}
	r.w.WriteHeader(status)
}

// begin notes the start of the final response, once.
func (r *recorder) begin(status int) {
	if r.status != 0 {
		return
	}
	r.status = status
	h := r.w.Header()
	h[wire.HeaderHandler] = httpwire.ValueOne
	if !r.keep {
		return
	}
	skipped := slices.Clone(unstored)
	for name := range strings.SplitSeq(strings.Join(h["Connection"], ","), ",") {
		skipped = append(skipped, http.CanonicalHeaderKey(strings.TrimSpace(name)))
	}
	r.header = http.Header{}
	for name, values := range h {
		if slices.Contains(skipped, http.CanonicalHeaderKey(name)) || strings.HasPrefix(name, http.TrailerPrefix) || slices.Equal(values, r.before[name]) {
			continue
		}
		r.header[name] = slices.Clone(values)
		r.room -= len(name) + len(strings.Join(values, ""))
	}
}

func (r *recorder) Write(p []byte) (int, error) {
	r.begin(http.StatusOK)
	if r.keep = r.keep && len(r.body)+len(p) <= r.room; !r.keep {
		r.body = nil
		return r.w.Write(p)
	}
	r.body = append(r.body, p...)
	_, _ = r.w.Write(p) // if the caller has left, its retry still needs the whole response
	return len(p), nil
}

func (r *recorder) Flush() {
	r.begin(http.StatusOK)
	_ = http.NewResponseController(r.w).Flush() // as in Write
}

func (r *recorder) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffer, err := http.NewResponseController(r.w).Hijack()
	if err == nil {
		r.status, r.keep = http.StatusSwitchingProtocols, false
	}
	return conn, buffer, err
}

// resetHeader takes back the headers of a handler that wrote nothing.
func (r *recorder) resetHeader() {
	clear(r.w.Header())
	maps.Copy(r.w.Header(), r.before)
}

// outcome returns the response once the handler is done.
func (r *recorder) outcome() wire.Outcome {
	if r.begin(http.StatusOK); !r.keep || r.room < 0 {
		return wire.Outcome{}
	}
	return wire.Outcome{Status: r.status, Header: r.header, Body: r.body}
}
