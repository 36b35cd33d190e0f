package dispatch

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/httpwire"
	"github.com/dogen/dogen/runtime/internal/inflight"
	"github.com/dogen/dogen/runtime/internal/server"
	"github.com/dogen/dogen/runtime/internal/stream"
)

// An upload is the stream parameter as the method gets it.
type upload struct {
	pace    *pace
	frames  *stream.Reader
	stay    *server.Stay
	reading sync.Mutex

	objectClosed context.Context

	mu          sync.Mutex
	waiting     bool  // for the connection
	err         error // what the method has been told; io.EOF if the upload is whole
	interrupted error // what it is to be told
}

// readArgs reads as far as the upload's first byte, and returns the arguments.
func (u *upload) readArgs(r *http.Request, config *server.Config, hold *inflight.Hold) ([]byte, *wire.Problem) {
	switch contentType := httpwire.First(r.Header, "Content-Type"); {
	case httpwire.IsType(contentType, wire.TypeBytes):
		if r.ContentLength > config.MaxStream {
			return nil, wire.BadRequestf("%v", stream.TooLargeError(config.MaxStream)).WithStatus(http.StatusRequestEntityTooLarge)
		}
		u.frames = stream.NewUnframedReader(r.Body, config.MaxStream)
		return []byte(cmp.Or(httpwire.First(r.Header, wire.HeaderArgs), "{}")), nil
	case !httpwire.IsType(contentType, wire.TypeStream):
		return nil, wire.BadRequestf("the method takes an upload, so the Content-Type must be %s or %s", wire.TypeBytes, wire.TypeStream).
			WithStatus(http.StatusUnsupportedMediaType)
	}
	u.frames = stream.NewReader(r.Body, config.MaxRequest, config.MaxStream)
	var refusal *wire.Problem
	if u.await() != nil {
		return nil, wire.NewProblem(wire.Unavailable, errShutdown.Error())
	}
	args, err := u.frames.Head(func(n int) error {
		if refusal = hold.Grow(n); refusal != nil {
			return inflight.ErrRefused
		}
		return nil
	})
	switch _ = u.awaited(nil); {
	case errors.Is(err, stream.ErrLongLine):
		return nil, wire.RequestTooLarge(int64(config.MaxRequest))
	case err != nil:
		return nil, cmp.Or(refusal, wire.NewProblem(wire.Unavailable, "the request's body broke off"))
	}
	return args, nil
}

func (u *upload) Read(p []byte) (n int, err error) {
	u.reading.Lock()
	defer u.reading.Unlock()
	if err := u.await(); err != nil {
		return 0, err
	}
	u.stay.Yield()
	if n, err = u.frames.Read(p); err == io.EOF { //nolint:errorlint // only a bare EOF is the end of a whole upload
		u.frames.Drain()
	} else if _, failed := errors.AsType[stream.FailedError](err); failed {
		err = stream.Cutf("the caller gave up")
	}
	err = u.awaited(err)
	// The method must not go on with an instance that another has replaced.
	if u.stay.Resume(false); u.objectClosed.Err() != nil {
		return 0, u.awaited(stream.Cutf("%v", errObjectClosed))
	}
	return n, err
}

// await begins a wait for the connection, or returns why there is to be none.
func (u *upload) await() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.err = cmp.Or(u.err, u.interrupted)
	if u.waiting = u.err == nil; u.waiting {
		u.pace.reading(true)
	}
	return u.err
}

// awaited ends a wait that gave err, and returns what the method is to be told.
func (u *upload) awaited(err error) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.pace.reading(false)
	if u.waiting = false; err != nil {
		u.err = cmp.Or(u.interrupted, err)
	}
	return u.err
}

// interrupt makes reads fail, even one that is waiting.
func (u *upload) interrupt(why error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.interrupted == nil {
		if u.interrupted = stream.Cutf("%v", why); u.waiting {
			u.pace.stopReading()
		}
	}
}

// state says whether the method has read to the end, or else what error it was given.
func (u *upload) state() (whole bool, cut error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.err == io.EOF { //nolint:errorlint // only the bare error means the end
		return true, nil
	}
	return false, u.err
}

// close takes the request's body away from any goroutine that the method has left behind.
func (u *upload) close() {
	u.interrupt(errors.New("the call is over"))
	u.reading.Lock()
	defer u.reading.Unlock()
	u.pace.reading(true) // net/http may read on
}
