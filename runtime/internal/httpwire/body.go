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
	buf, err := fill(make([]byte, 0, length+1), body)
	if err != nil || len(buf) < cap(buf) {
		return buf, err
	}
	rest, err := ReadBody(body, -1, limit-len(buf)) // something before us has replaced the body
	return append(buf, rest...), err
}

// fill reads until buf is at its capacity or the body ends. Unlike [io.ReadFull], it
// tells a body that ended from one that broke off.
func fill(buf []byte, body io.Reader) ([]byte, error) {
	for len(buf) < cap(buf) {
		n, err := body.Read(buf[len(buf):cap(buf)])
		if buf = buf[:len(buf)+n]; errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
	}
	return buf, nil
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
