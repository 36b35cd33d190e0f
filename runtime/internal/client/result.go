package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/codec"
	"github.com/dogen/dogen/runtime/internal/service"
	"github.com/dogen/dogen/runtime/internal/stream"
)

// A result is the caller's end of a result stream. Nothing of it is ever sent twice.
type result struct {
	call   *call
	cancel context.CancelCauseFunc
	upload *uploadBody // nil without one
	body   io.ReadCloser
	frames *stream.Reader

	ctx    context.Context
	ending Ending
	done   func(CallEnd)
	begun  atomic.Bool

	unwatch func() bool
	once    sync.Once
	over    atomic.Bool
	err     error // what reads return once it is over
}

// hangUp ends the attempt, and returns what [uploadBody.finish] does.
func (r *result) hangUp() (*stream.Pump, error) {
	if r.cancel(nil); r.body != nil {
		r.body.Close()
	}
	if r.upload == nil {
		return nil, nil
	}
	return r.upload.finish()
}

// handOver gives the stream to the caller. It calls done when the stream is over.
func (r *result) handOver(ctx context.Context, out service.Out, e Ending, done func(CallEnd)) {
	r.ctx, r.ending, r.done = ctx, e, done
	r.unwatch = context.AfterFunc(ctx, func() { _ = r.end(ctx.Err()) })
	if out.Items != nil {
		out.Items.Set(r)
	} else {
		*out.Bytes = r
	}
}

var errClosed = fmt.Errorf("read from a closed stream: %w", fs.ErrClosed)

// end ends the stream for a reason, unless it is over, and returns what reads get from now on.
func (r *result) end(reason error) error {
	r.once.Do(func() {
		whole := reason == io.EOF //nolint:errorlint // only the bare error means the end
		if whole && r.upload == nil {
			r.frames.Drain()
		}
		_, failed := r.hangUp()
		var failure error
		if r.err = reason; !whole && !errors.Is(reason, errClosed) {
			failure = r.failure(reason, failed)
			r.err = failure
		}
		r.over.Store(true)
		r.done(CallEnd{r.ending, failure})
	})
	return r.err
}

// failure returns the error of a stream that did not end well: the method's own, or
// else one in doubt, since the method has run.
func (r *result) failure(reason, uploadFailed error) error {
	last, fromServer := errors.AsType[stream.FailedError](reason)
	switch {
	case r.ctx.Err() != nil:
		reason = fmt.Errorf("%w: %w", stream.ErrCut, r.ctx.Err())
	case uploadFailed != nil:
		reason = fmt.Errorf("%w: %w", stream.ErrCut, r.call.undeclared(r.ctx, uploadFailed))
	case fromServer && last.Code == wire.MethodError:
		r.ending.Code = last.Code
		return callerr.FromProblem(last.Problem, r.call.service.Errors())
	case fromServer:
		r.ending.Code, reason = last.Code, stream.Cutf("%s", last.Detail)
	}
	r.ending.InDoubt, r.ending.Last = true, reason
	return r.call.transport.config.NewError(r.call.first.Target, r.ending)
}

func (r *result) Read(p []byte) (int, error) {
	if r.over.Load() || r.ctx.Err() != nil {
		return 0, r.end(r.ctx.Err())
	}
	n, err := r.frames.Read(p)
	if err != nil {
		r.unwatch()
		err = r.end(err)
	}
	return n, err
}

// Close may be called while a read is waiting.
func (r *result) Close() error {
	r.unwatch()
	_ = r.end(errClosed)
	return nil
}

func (r *result) Begin() error {
	if r.begun.Swap(true) {
		return fmt.Errorf("%s.%s: a stream can be ranged over only once", r.call.first.Service, r.call.first.Method)
	}
	return nil
}

func (r *result) Next(item any) (bool, error) {
	if r.ctx.Err() != nil {
		return false, r.end(r.ctx.Err())
	}
	value, err := r.frames.Item()
	if err == nil {
		if err = codec.DecodeItem(value, item); err == nil {
			return true, nil
		}
		err = stream.Cutf("an item is unreadable: %v", err)
	}
	if err = r.end(err); err == io.EOF { //nolint:errorlint // as in end
		return false, nil
	}
	return false, err
}
