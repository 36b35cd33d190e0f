package stream

import (
	"context"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
)

const (
	// keepAlive is how long a stream is quiet before it sends an empty line. Proxies
	// commonly give up after 60s.
	keepAlive = 15 * time.Second

	// readGrace is how long a reader of the user's gets to return from its last Read,
	// before it is taken to be blocked.
	readGrace = 100 * time.Millisecond

	// A buffer doubles from minChunk whenever a read fills it. A server has many streams, so
	// its buffers stay smaller. The sizes include a frame's line, so that net/http, which
	// copies 32 KiB at a time, is left no remainder to write by itself.
	minChunk = 4 << 10
	// ResultChunk is the largest buffer of a result stream.
	ResultChunk = 128 << 10
	// UploadChunk is the largest buffer of an upload.
	UploadChunk = 256 << 10
)

// EndFrame is the last frame of a whole stream.
const EndFrame = `{"end":true}` + "\n"

// ErrorFrame returns the last frame of a stream that failed.
func ErrorFrame(p *wire.Problem) []byte {
	return append(append([]byte(`{"error":`), p.Encode()...), "}\n"...)
}

// A Producer calls emit with each piece of a stream, until that returns false. A piece
// is in use until the next emit has returned. It returns nil if the stream is whole.
type Producer func(emit func([]byte) bool) error

// Bytes returns the producer of what src holds, which may be up to limit bytes. It has
// two buffers, which grow to maxChunk.
func Bytes(src io.Reader, limit int64, maxChunk int, framed bool) Producer {
	const room = len(`{"bytes":262144}` + "\n")
	return func(emit func([]byte) bool) error {
		var buf, inUse []byte
		for size, total := minChunk, int64(0); ; {
			if len(buf) < size {
				buf = make([]byte, size)
			}
			n, err := src.Read(buf[room:])
			if total += int64(n); total > limit {
				return TooLargeError(limit)
			}
			if room+n == size {
				size = min(2*size, maxChunk)
			}
			var piece []byte
			if n > 0 {
				start := room
				if framed {
					line := append(strconv.AppendInt(append(make([]byte, 0, room), `{"bytes":`...), int64(n), 10), "}\n"...)
					start -= copy(buf[room-len(line):], line)
				}
				piece, buf, inUse = buf[start:room+n], inUse, buf
			}
			switch {
			case !emit(piece):
				return ErrCut
			case err == io.EOF:
				return nil
			case err != nil:
				return err
			}
		}
	}
}

// A Pump runs a producer on a goroutine of its own, one piece ahead of its consumer.
// So user code that blocks cannot keep the consumer from giving up, or from keeping
// the connection alive.
type Pump struct {
	ctx    context.Context
	pieces chan []byte
	quiet  *time.Timer
	done   chan struct{}
	err    error // the producer's, once done is closed
}

// Start starts a producer, which is told to stop when ctx ends.
func Start(ctx context.Context, produce Producer) *Pump {
	p := &Pump{ctx: ctx, pieces: make(chan []byte), quiet: time.NewTimer(keepAlive), done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.err = errors.New("the stream ended its goroutine")
		p.err = produce(p.emit)
	}()
	return p
}

func (p *Pump) emit(piece []byte) bool {
	if len(piece) > 0 {
		select {
		case p.pieces <- piece:
		case <-p.ctx.Done():
		}
	}
	return p.ctx.Err() == nil
}

// Next returns the next piece, which is nil if the stream has been quiet for long. At
// the end it returns neither more nor a piece, and an error unless the stream is whole.
func (p *Pump) Next() (piece []byte, more bool, err error) {
	p.quiet.Reset(keepAlive)
	select {
	case piece = <-p.pieces:
		return piece, true, nil
	case <-p.quiet.C:
		return nil, true, nil
	case <-p.done:
	case <-p.ctx.Done():
	}
	// A producer that sees its context end may return as if it had finished.
	if p.ctx.Err() != nil {
		return nil, false, context.Cause(p.ctx)
	}
	return nil, false, p.err
}

// Done is closed when the producer has returned.
func (p *Pump) Done() <-chan struct{} { return p.done }

// WaitBriefly waits for the producer to return, unless it is blocked.
func (p *Pump) WaitBriefly() {
	select {
	case <-p.done:
	case <-time.After(readGrace):
	}
}
