package httpwire

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/inflight"
	"github.com/dogen/dogen/runtime/internal/message"
)

const (
	// shortBody is a body that net/http skips by itself, keeping the connection.
	shortBody = 64 << 10

	// maxOnTrust is the most that is allocated on the word of a header, whatever the limit.
	maxOnTrust = 64 << 20

	// lingerTime bounds the wait for a caller to stop sending a refused body.
	lingerTime = 10 * time.Second
)

// ReadRequest reads the body of a request, which may have limit bytes. It asks hold
// for a declared length before it reads, and for an unknown one as the body arrives.
func ReadRequest(r *http.Request, limit int, hold *inflight.Hold) ([]byte, *wire.Problem) {
	if r.ContentLength > int64(limit) {
		return nil, wire.RequestTooLarge(int64(limit))
	}
	if r.Body == nil {
		return nil, nil
	}
	size := int(min(r.ContentLength, maxOnTrust))
	if size < 0 {
		size = min(limit, 512)
	}
	var body []byte
	for held := 0; ; held, size = size, size+min(size+1, limit-size) {
		if p := hold.Grow(size - held); p != nil {
			return nil, p
		}
		// The spare byte shows a body that is longer than size, which a declared one is
		// too if something before us has replaced it.
		var err error
		body, err = fill(append(make([]byte, 0, size+1), body...), r.Body)
		if cut, ok := errors.AsType[*http.MaxBytesError](err); ok {
			return nil, wire.RequestTooLarge(cut.Limit)
		}
		switch {
		case err != nil:
			return nil, wire.NewProblem(wire.Unavailable, "the request's body broke off")
		case len(body) <= size:
			return body, nil
		case len(body) > limit:
			return nil, wire.RequestTooLarge(int64(limit))
		}
	}
}

// WriteRefusal is [WriteReply] for a request whose body has not been read to its end.
//
// Closing a connection with bytes unread resets it, and a caller that is still sending
// would lose the reply and be left in doubt. So the reply goes out at once, and what
// more arrives is thrown away, up to limit bytes.
func WriteRefusal(w http.ResponseWriter, r *http.Request, reply message.Reply, limit int) {
	control := http.NewResponseController(w)
	sending := r.ProtoMajor == 1 && (r.ContentLength < 0 || r.ContentLength > shortBody)
	if !sending || control.SetReadDeadline(time.Now().Add(lingerTime)) != nil {
		WriteReply(w, reply)
		return
	}
	AskToClose(w)
	w.Header().Set("Content-Length", strconv.Itoa(len(reply.Body)))
	if WriteReply(w, reply); control.Flush() == nil {
		_, _ = io.CopyN(io.Discard, r.Body, int64(limit)) // an error means that the caller has stopped
	}
}

// Linger throws away what a caller still sends after its reply, for the reason that
// [WriteRefusal] gives.
func Linger(w http.ResponseWriter, r *http.Request) {
	if r.ProtoMajor == 1 && http.NewResponseController(w).SetReadDeadline(time.Now().Add(lingerTime)) == nil {
		_, _ = io.Copy(io.Discard, r.Body) // an error means that the caller has stopped
	}
}

// AskToClose tells the caller to send no more requests down this connection. Over
// HTTP/2, net/http turns the header into a GOAWAY, which spares the running requests.
func AskToClose(w http.ResponseWriter) { w.Header().Set("Connection", "close") }
