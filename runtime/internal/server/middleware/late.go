package middleware

import (
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
)

// lateWait is how long a late response may take to begin, and how long it may pause.
const lateWait = time.Second

// underEcho reports whether w is Echo's. Echo turns a handler's error into a response
// only when all middleware has returned, and writes that to the innermost writer. So
// there, unlike anywhere else, a handler that has written nothing does not mean 200.
func underEcho(w http.ResponseWriter) bool {
	for {
		if t := reflect.TypeOf(w); t.Kind() == reflect.Pointer && strings.HasPrefix(t.Elem().PkgPath(), "github.com/labstack/echo") {
			return true
		}
		wrapper, ok := w.(interface{ Unwrap() http.ResponseWriter })
		if !ok {
			return false
		}
		if w = wrapper.Unwrap(); w == nil {
			return false
		}
	}
}

// bypassed reports whether the handler answered on the outer writer, and not on ours.
// Adapters for gin do that if they leave its context's writer in place.
func bypassed(w http.ResponseWriter) bool {
	gin, ok := w.(interface {
		Status() int
		Written() bool
	})
	return ok && (gin.Written() || gin.Status() != http.StatusOK)
}

// expectLate returns a func that waits for the response which is still to be written.
// If none comes, it may yet, so nothing is stored.
func (r *recorder) expectLate() func() wire.Outcome {
	r.mark()
	r.wrote = make(chan struct{}, 1)
	return func() wire.Outcome {
		var ended <-chan struct{}
		for waiting := true; waiting; {
			select {
			case <-r.wrote:
				if r.connected() {
					ended = r.conn.Done() // net/http ends it when the response is complete
				}
			case <-ended:
				waiting = false
			case <-time.After(lateWait):
				waiting = false
			}
		}
		return r.stored()
	}
}

// connected reports whether the request was still alive when the response began.
func (r *recorder) connected() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.beganAlive
}
