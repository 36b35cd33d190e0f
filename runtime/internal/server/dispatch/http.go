package dispatch

import (
	"net/http"
	"strings"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/httpwire"
	"github.com/dogen/dogen/runtime/internal/message"
)

// ServeHTTP serves POST {base}/{service}/{method}.
func (d *Dispatcher) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if d.server.Origins.Allow(w, r) {
		return
	}
	a := message.Attempt{Header: r.Header}
	slash := strings.LastIndexByte(r.URL.Path, '/')
	parent := r.URL.Path[:max(slash, 0)]
	a.Service, a.Method = parent[strings.LastIndexByte(parent, '/')+1:], r.URL.Path[slash+1:]
	badHeader := httpwire.ReadAttempt(&a, r.Header)
	if strings.HasSuffix(a.Method, wire.StreamSuffix) {
		d.serveStream(w, r, a, badHeader)
		return
	}

	c := d.newCall(a)
	c.Until, _ = r.Context().Deadline()
	defer c.Memory.Release()
	c.readBody = func() ([]byte, *wire.Problem) {
		if p := checkRequest(w, r, true, badHeader); p != nil {
			return nil, p
		}
		return httpwire.ReadRequest(r, d.server.MaxRequest, &c.Memory)
	}
	d.server.Serve(r.Context(), &c.Request, c)
	d.server.Challenge(w, c.reply.Status)
	if d.server.Draining() {
		httpwire.AskToClose(w)
	}
	if c.read {
		httpwire.WriteReply(w, c.reply)
		return
	}
	c.Memory.Release() // what was read is garbage, and the caller may be slow to stop sending
	httpwire.WriteRefusal(w, r, c.reply, d.server.MaxRequest)
}

// checkRequest checks all of a request but its body.
func checkRequest(w http.ResponseWriter, r *http.Request, wantJSON bool, badHeader error) *wire.Problem {
	switch encoding := httpwire.First(r.Header, "Content-Encoding"); {
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		return wire.BadRequestf("a call is a POST").WithStatus(http.StatusMethodNotAllowed)
	case wantJSON && !httpwire.IsJSON(httpwire.First(r.Header, "Content-Type")):
		return wire.BadRequestf("the Content-Type must be application/json").WithStatus(http.StatusUnsupportedMediaType)
	case encoding != "" && encoding != "identity":
		return wire.BadRequestf("the body must not be compressed").WithStatus(http.StatusUnsupportedMediaType)
	case badHeader != nil:
		return wire.BadRequestf("%v", badHeader)
	}
	return nil
}
