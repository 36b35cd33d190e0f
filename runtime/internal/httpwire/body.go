package httpwire

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/message"
)

// ReadBody reads a body of the declared length, which is -1 if unknown. It stops
// one byte past limit. A peer has to send more than a header to use much memory.
func ReadBody(body io.Reader, length int64, limit int) ([]byte, error) {
	if length < 0 || length > int64(min(limit, 128<<10)) {
		return io.ReadAll(io.LimitReader(body, int64(min(limit, 1<<31-2))+1))
	}
	// The spare byte makes the read go on to the end, which frees the connection.
	buf := make([]byte, length+1)
	for n := 0; ; {
		m, err := body.Read(buf[n:])
		switch n += m; {
		case errors.Is(err, io.EOF):
			return buf[:n], nil
		case err != nil:
			return nil, err
		case n == len(buf): // something before us has replaced the body
			rest, err := ReadBody(body, -1, limit-n)
			return append(buf, rest...), err
		}
	}
}

// ReadRequest reads the body of a request, which may have limit bytes.
func ReadRequest(r *http.Request, limit int) ([]byte, *wire.Problem) {
	if r.ContentLength > int64(limit) {
		return nil, wire.RequestTooLarge(int64(limit))
	}
	if r.Body == nil {
		return nil, nil
	}
	body, err := ReadBody(r.Body, r.ContentLength, limit)
	if cut, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, wire.RequestTooLarge(cut.Limit)
	}
	switch {
	case err != nil:
		return nil, wire.NewProblem(wire.Unavailable, "the request's body broke off")
	case len(body) > limit:
		return nil, wire.RequestTooLarge(int64(limit))
	}
	return body, nil
}

// WriteReply writes a reply, with the marker that says that dogen wrote it.
func WriteReply(w http.ResponseWriter, reply message.Reply) {
	h := w.Header()
	h[wire.HeaderMarker], h["Content-Type"] = ValueOne, ValueJSON
	if reply.Status != http.StatusOK {
		h[wire.HeaderCode], h["Content-Type"] = []string{reply.Code}, ValueProblem
	}
	if reply.Replayed {
		h[wire.HeaderReplayed] = ValueTrue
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
