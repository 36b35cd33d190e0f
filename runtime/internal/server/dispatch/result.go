package dispatch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/codec"
	"github.com/dogen/dogen/runtime/internal/httpwire"
	"github.com/dogen/dogen/runtime/internal/stream"
)

// sendResult sends the result stream, and returns the problem that ended it, if any. If the
// reply is something else, it only lets the stream clean up: an iterator is run so that
// its deferred calls are, and its first item is refused.
func (c *streamCall) sendResult() (p *wire.Problem) {
	out := c.streams.Out
	framed := out.Items != nil || strings.Contains(strings.Join(c.request.Header["Accept"], ","), wire.TypeStream)
	var reader io.ReadCloser = http.NoBody
	if out.Bytes != nil && *out.Bytes != nil {
		reader = *out.Bytes
	}
	produce := c.produceItems
	if out.Items == nil {
		c.Memory.Add(2 * stream.ResultChunk)
		produce = stream.Bytes(reader, c.dispatcher.server.MaxStream, stream.ResultChunk, framed)
	}
	pump := stream.Start(c.ctx, func(emit func([]byte) bool) (err error) {
		if p := c.dispatcher.server.Protect(c.ctx, &c.Request, func() { err = c.problemOf(produce(emit)) }); p != nil {
			return stream.FailedError{Problem: p}
		}
		return err
	})
	defer func() {
		c.interrupt(errors.New("the call is over"))
		pump.WaitBriefly() // so that Close meets a Read only if it has to unblock it
		c.dispatcher.server.Protect(c.ctx, &c.Request, func() { reader.Close() })
		<-pump.Done()
	}()
	if !c.replied {
		return nil
	}
	defer c.pace.hurryAfter(c.ctx)()
	p = c.ending(c.copyFrom(pump, framed))
	left := errors.Is(context.Cause(c.ctx), context.Canceled)
	if !framed {
		c.abort = p != nil
	} else if p != nil {
		_ = c.write(stream.ErrorFrame(p)) // a caller that misses it finds the stream cut
	} else {
		_ = c.write([]byte(stream.EndFrame))
	}
	if left {
		return nil // leaving is how a caller ends a watch
	}
	return p
}

func (c *streamCall) produceItems(emit func([]byte) bool) error {
	var unsendable error
	err := c.streams.Out.Items.Each(func(item any) bool {
		frame, err := codec.EncodeItem(item)
		if limit := c.dispatcher.server.MaxReply; err == nil && len(frame) > limit {
			err = fmt.Errorf("it takes %d bytes; the limit is %d (do.MaxReplyBytes)", len(frame), limit)
		}
		unsendable = err
		return err == nil && emit(append(frame, '\n'))
	})
	if unsendable != nil {
		return unsendableError{unsendable}
	}
	return err
}

type unsendableError struct{ error }

// problemOf turns the error of a producer into that of the stream's last frame.
func (c *streamCall) problemOf(err error) error {
	s := c.dispatcher.server
	var p *wire.Problem
	switch e := err.(type) { //nolint:errorlint // one that the method has wrapped is its own
	case nil:
		return nil
	case stream.TooLargeError:
		p = wire.AfterRun(wire.OutcomeUnknown, e.Error())
	case unsendableError:
		p = wire.AfterRun(wire.OutcomeUnknown, "an item cannot be sent: "+callerr.Text(e.error, s.HideErrors))
	default:
		p = s.ProblemOf(wire.MethodError, callerr.Unmarked(err)) // it is too late for do.TryAgain
		p.Ran, p.Doubt = true, errors.Is(err, callerr.ErrOutcomeUnknown)
	}
	return stream.FailedError{Problem: p}
}

// ending returns the problem of a stream that ended with err, which is nil if it is whole.
func (c *streamCall) ending(err error) *wire.Problem {
	if c.upload != nil && c.ctx.Err() == nil {
		if _, cut := c.upload.state(); cut != nil {
			return wire.AfterRun(wire.OutcomeUnknown, "the upload failed: "+cut.Error())
		}
	}
	if failed, ok := errors.AsType[stream.FailedError](err); ok {
		return failed.Problem
	} else if err != nil {
		return wire.AfterRun(wire.Unavailable, err.Error())
	}
	return nil
}

// copyFrom writes the reply up to its last frame.
func (c *streamCall) copyFrom(pump *stream.Pump, framed bool) error {
	h := c.w.Header()
	h[wire.HeaderMarker] = httpwire.ValueOne
	h.Set("X-Accel-Buffering", "no")
	h.Set("Cache-Control", "no-store, no-transform")
	var head []byte
	if framed {
		h.Set("Content-Type", wire.TypeStream)
		head = append(c.reply.Body, '\n')
	} else {
		h.Set("Content-Type", wire.TypeBytes)
		h.Set(wire.HeaderResults, string(c.reply.Body))
	}
	if c.upload != nil && c.request.ProtoMajor == 1 {
		if whole, _ := c.upload.state(); !whole {
			_ = c.pace.control.EnableFullDuplex() // without it, the rest of the upload reads as cut
			httpwire.AskToClose(c.w)
		}
	}
	c.w.WriteHeader(http.StatusOK)
	for piece := head; ; {
		if piece == nil && framed {
			piece = []byte("\n")
		}
		if c.write(piece) != nil {
			c.end(nil)
			<-c.ctx.Done()
		}
		next, more, err := pump.Next()
		if !more {
			return err
		}
		piece = next
	}
}

func (c *streamCall) write(piece []byte) error {
	c.Memory.Add(len(piece))
	defer c.Memory.Add(-len(piece))
	c.pace.writing(true)
	defer c.pace.writing(false)
	if _, err := c.w.Write(piece); err != nil {
		return err
	}
	if err := c.pace.control.Flush(); !errors.Is(err, http.ErrNotSupported) {
		return err
	}
	return nil
}
