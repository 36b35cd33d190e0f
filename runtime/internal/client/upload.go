package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"sync"

	"github.com/dogen/dogen/runtime/internal/stream"
)

// An upload is a stream parameter, across the attempts of its call.
type upload struct {
	src    io.Reader
	seeker io.Seeker // nil if src cannot seek
	start  int64
	limit  int64
	last   *stream.Pump // the last to read src
}

// newUpload refuses a source that is known to be too large.
func newUpload(src io.Reader, limit int64) (*upload, error) {
	if src == nil {
		src = http.NoBody
	}
	u := &upload{src: src, limit: limit}
	seeker, ok := src.(io.Seeker)
	if !ok {
		return u, nil
	}
	start, err := seeker.Seek(0, io.SeekCurrent)
	if err != nil {
		return u, nil //nolint:nilerr // a pipe is an *os.File too
	}
	u.seeker, u.start = seeker, start
	end, err := seeker.Seek(0, io.SeekEnd)
	if err == nil {
		if _, err := seeker.Seek(start, io.SeekStart); err != nil {
			return nil, fmt.Errorf("seeking in the upload: %w", err)
		}
		if end-start > limit {
			return nil, stream.TooLargeError(limit)
		}
	}
	return u, nil
}

// An uploadBody is the request body of one attempt. It reads nothing of its source
// until a connection has taken the arguments and asks for more.
type uploadBody struct {
	*upload
	ctx     context.Context
	stop    context.CancelFunc
	waiting func(forSource bool)
	unread  []byte
	ended   bool

	mu     sync.Mutex
	pump   *stream.Pump // nil while the source is untouched
	failed error        // the source's own error
}

func (u *upload) newBody(ctx context.Context, args []byte, waiting func(forSource bool)) *uploadBody {
	b := &uploadBody{upload: u, waiting: waiting, unread: append(slices.Clip(args), '\n')}
	b.ctx, b.stop = context.WithCancel(ctx)
	return b
}

// fill sees to it that something is unread.
func (b *uploadBody) fill() error {
	if len(b.unread) > 0 {
		return nil
	} else if b.ended {
		return io.EOF
	}
	b.mu.Lock()
	if b.pump == nil && b.ctx.Err() == nil {
		b.pump = stream.Start(b.ctx, stream.Bytes(b.src, b.limit, stream.UploadChunk, true))
		b.last = b.pump
	}
	b.mu.Unlock()
	if b.pump == nil {
		return b.ctx.Err()
	}
	b.waiting(true)
	defer b.waiting(false)
	switch piece, more, err := b.pump.Next(); {
	case err != nil:
		if b.mu.Lock(); b.ctx.Err() == nil {
			b.failed = fmt.Errorf("reading the upload: %w", err)
		}
		b.mu.Unlock()
		return stream.ErrCut
	case !more:
		b.unread, b.ended = []byte(stream.EndFrame), true
	case piece == nil:
		b.unread = []byte("\n")
	default:
		b.unread = piece
	}
	return nil
}

func (b *uploadBody) Read(p []byte) (int, error) {
	if err := b.fill(); err != nil {
		return 0, err
	}
	n := copy(p, b.unread)
	b.unread = b.unread[n:]
	return n, nil
}

func (b *uploadBody) Close() error {
	b.stop()
	return nil
}

// finish ends the use of the source. It returns the pump, if the source was touched,
// and the source's own error.
func (b *uploadBody) finish() (*stream.Pump, error) {
	b.stop()
	b.mu.Lock()
	pump, failed := b.pump, b.failed
	b.mu.Unlock()
	if pump != nil {
		pump.WaitBriefly()
	}
	return pump, failed
}

// rewind puts the source back where it began, once pump has let go of it.
func (u *upload) rewind(ctx context.Context, pump *stream.Pump) bool {
	if u.seeker == nil {
		return false
	}
	select {
	case <-pump.Done():
	case <-ctx.Done():
		return true // no attempt follows
	}
	_, err := u.seeker.Seek(u.start, io.SeekStart)
	return err == nil
}

// stillRead holds the sources that have a Read in progress from a call that has failed.
// Each has a channel that is closed once it has been put back.
var stillRead sync.Map

// putBack leaves the source of a failed call where it began, for a redo or another call.
// If a Read of it is blocked, that happens when the Read returns. The call may have no upload.
func (u *upload) putBack() {
	if u == nil || u.seeker == nil || u.last == nil {
		return
	}
	select {
	case <-u.last.Done():
		_, _ = u.seeker.Seek(u.start, io.SeekStart) // a redo checks where it stands
		return
	default:
	}
	if !reflect.ValueOf(u.src).Comparable() {
		return
	}
	back := make(chan struct{})
	stillRead.Store(u.src, back)
	go func() {
		<-u.last.Done()
		_, _ = u.seeker.Seek(u.start, io.SeekStart)
		stillRead.Delete(u.src)
		close(back)
	}()
}

// awaitPutBack returns once no earlier call's Read can take bytes from src.
func awaitPutBack(ctx context.Context, src io.Reader) error {
	if src == nil || !reflect.ValueOf(src).Comparable() {
		return nil
	}
	if back, ok := stillRead.Load(src); ok {
		select {
		case <-back.(chan struct{}):
		case <-ctx.Done():
			return fmt.Errorf("an earlier call is still reading the upload: %w", ctx.Err())
		}
	}
	return nil
}

// atStart reports whether it is certain that none of the source has been read.
func (u *upload) atStart() bool { return u.src == http.NoBody || u.seeker != nil && u.start == 0 }
