package do

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
)

// ServeHTTP serves POST {base}/{service}/{method}.
func (d *Dispatcher) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a := &Attempt{Header: r.Header}
	slash := strings.LastIndexByte(r.URL.Path, '/')
	parent := r.URL.Path[:max(slash, 0)]
	a.Service, a.Method = parent[strings.LastIndexByte(parent, '/')+1:], r.URL.Path[slash+1:]
	badHeader := a.readHeaders(r.Header)

	writeReply(w, d.receive(r.Context(), a, func() (p *wire.Problem) {
		switch encoding := first(r.Header, "Content-Encoding"); {
		case r.Method != http.MethodPost:
			w.Header().Set("Allow", http.MethodPost)
			return badRequest("a call is a POST").WithStatus(http.StatusMethodNotAllowed)
		case !isJSON(first(r.Header, "Content-Type")):
			return badRequest("the Content-Type must be application/json").WithStatus(http.StatusUnsupportedMediaType)
		case encoding != "" && encoding != "identity":
			return badRequest("the body must not be compressed").WithStatus(http.StatusUnsupportedMediaType)
		case badHeader != nil:
			return badRequest("%v", badHeader)
		}
		a.Body, p = d.server.readRequest(r)
		return p
	}))
}

func (s *server) readRequest(r *http.Request) ([]byte, *wire.Problem) {
	if r.ContentLength > int64(s.maxRequest) {
		return nil, s.requestTooLarge()
	}
	if r.Body == nil {
		return nil, nil
	}
	body, err := readBody(r.Body, r.ContentLength, s.maxRequest)
	if cut, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, badRequest("the request is over the limit of %d bytes", cut.Limit).WithStatus(http.StatusRequestEntityTooLarge)
	}
	switch {
	case err != nil:
		return nil, wire.NewProblem(wire.Unavailable, "the request's body broke off")
	case len(body) > s.maxRequest:
		return nil, s.requestTooLarge()
	}
	return body, nil
}

func writeReply(w http.ResponseWriter, reply *Reply) {
	h := w.Header()
	h[wire.HeaderMarker], h["Content-Type"] = valueOne, valueJSON
	if reply.Status != http.StatusOK {
		h[wire.HeaderCode], h["Content-Type"] = []string{reply.code}, valueProblem
	}
	if reply.Replayed {
		h[wire.HeaderReplayed] = valueTrue
	}
	if reply.RetryAfter > 0 {
		h.Set("Retry-After", strconv.FormatInt(int64((reply.RetryAfter+time.Second-1)/time.Second), 10))
	}
	if len(reply.Body) > 1024 { // net/http counts a short body by itself
		h.Set("Content-Length", strconv.Itoa(len(reply.Body)))
	}
	w.WriteHeader(reply.Status)
	_, _ = w.Write(reply.Body) // a caller that has left retries, or not
}
