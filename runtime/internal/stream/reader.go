// Package stream reads and writes the frames in which a stream travels. The last
// frame says that the stream is whole, so no cut can pass for its end.
package stream

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/dogen/dogen/internal/shared/wire"
)

// ErrCut is wrapped by the error of a stream that stopped before its end. That error
// never wraps [io.EOF] or [io.ErrUnexpectedEOF], which many loops take for the end.
var ErrCut = errors.New("stream cut short")

// Cutf returns an error that wraps [ErrCut], and none of args.
func Cutf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCut, fmt.Sprintf(format, args...))
}

// A TooLargeError says that a stream has more bytes than its limit, which is its value.
type TooLargeError int64

func (e TooLargeError) Error() string {
	return fmt.Sprintf("the stream is over the limit of %d bytes (do.MaxStreamBytes)", int64(e))
}

// Unwrap returns [ErrCut].
func (TooLargeError) Unwrap() error { return ErrCut }

// A FailedError is the problem that a stream's last frame holds.
type FailedError struct{ *wire.Problem }

func (e FailedError) Error() string { return e.Detail }

// ErrLongLine is the error of a line that is over its limit.
var ErrLongLine = errors.New("a line is over the limit")

// frameOverhead is how much longer than its item a frame may be.
const frameOverhead = 64

// A Reader reads a stream. Its first error lasts, and is [io.EOF] only for a whole stream.
type Reader struct {
	body    *bufio.Reader
	framed  bool
	maxLine int
	limit   int64
	total   int64 // the bytes that have been read
	left    int64 // of the current frame
	err     error
}

// NewReader returns a reader of frames, whose lines may have maxLine bytes, and whose
// bytes may add up to limit.
func NewReader(body io.Reader, maxLine int, limit int64) *Reader {
	return &Reader{body: bufio.NewReader(body), framed: true, maxLine: maxLine, limit: limit}
}

// NewUnframedReader returns a reader of bytes that end where body does.
func NewUnframedReader(body io.Reader, limit int64) *Reader {
	return &Reader{body: bufio.NewReader(body), limit: limit}
}

// Head reads the first line. If reserve is not nil, it is asked before each piece is kept.
func (r *Reader) Head(reserve func(n int) error) ([]byte, error) {
	line, err := r.line(r.maxLine, reserve)
	return bytes.Clone(line), err
}

// line returns a line without its end. The next read may overwrite it.
func (r *Reader) line(limit int, reserve func(n int) error) (line []byte, _ error) {
	for {
		piece, err := r.body.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, cutBy(err)
		}
		piece = bytes.TrimSuffix(piece, []byte("\n"))
		if len(piece) > limit-len(line) {
			return nil, fmt.Errorf("%w of %d bytes", ErrLongLine, r.maxLine)
		}
		if reserve != nil {
			if err := reserve(len(piece)); err != nil {
				return nil, err
			}
		}
		if err == nil && line == nil {
			return piece, nil
		}
		if line = append(line, piece...); err == nil {
			return line, nil
		}
	}
}

func cutBy(err error) error {
	if errors.Is(err, io.EOF) {
		return Cutf("it stopped before its last frame")
	}
	return Cutf("%v", err)
}

type frame struct {
	Bytes *int64          `json:"bytes"`
	Item  json.RawMessage `json:"item"`
	End   bool            `json:"end"`
	Error *wire.Problem   `json:"error"`
}

// next returns the next frame, or the error that the last frame stands for.
func (r *Reader) next() (f frame, err error) {
	var line []byte
	for len(line) == 0 {
		if line, err = r.line(max(r.maxLine, r.maxLine+frameOverhead), nil); errors.Is(err, ErrLongLine) {
			return f, Cutf("%v", err)
		} else if err != nil {
			return f, err
		}
		line = bytes.TrimSpace(line)
	}
	if item, ok := bytes.CutPrefix(line, []byte(`{"item":`)); ok && bytes.HasSuffix(item, []byte("}")) {
		return frame{Item: item[:len(item)-1]}, nil // the codec checks it
	}
	switch {
	case json.Unmarshal(line, &f) != nil:
		return f, Cutf("a frame is malformed")
	case f.Error != nil:
		return f, FailedError{f.Error}
	case f.End:
		return f, io.EOF
	}
	return f, nil
}

// Item returns the JSON of the next item. The next read may overwrite it.
func (r *Reader) Item() ([]byte, error) {
	var f frame
	if r.err == nil {
		if f, r.err = r.next(); r.err == nil && f.Item == nil {
			r.err = Cutf("a frame holds no item")
		}
	}
	return f.Item, r.err
}

// Read reads a stream of bytes.
func (r *Reader) Read(p []byte) (n int, err error) {
	for r.framed && r.left == 0 && r.err == nil {
		var f frame
		switch f, r.err = r.next(); {
		case r.err != nil:
		case f.Bytes == nil || *f.Bytes < 0:
			r.err = Cutf("a frame holds no bytes")
		default:
			r.left = *f.Bytes
		}
	}
	if r.err != nil {
		return 0, r.err
	}
	if r.framed {
		p = p[:min(int64(len(p)), r.left)]
	}
	n, err = r.body.Read(p)
	r.left -= int64(n)
	switch r.total += int64(n); {
	case r.total > r.limit:
		n, r.err = n-int(r.total-r.limit), TooLargeError(r.limit)
	case err == io.EOF && !r.framed:
		r.err = io.EOF
	case err != nil:
		r.err = cutBy(err)
	}
	return n, r.err
}

// Drain reads on from the last frame to the end of the body, which frees its connection.
func (r *Reader) Drain() { _, _ = r.body.Discard(frameOverhead) } // the stream is whole, whatever follows
