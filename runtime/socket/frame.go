package socket

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/message"
)

// protocol is the WebSocket subprotocol, and the version of the frame format.
// docs/reference/socket.md defines the format, which never changes under this name.
const protocol = "dogen.v1"

type kind byte

const (
	kindCall   kind = 1
	kindReply  kind = 2
	kindCancel kind = 3
	kindPing   kind = 4
	kindPong   kind = 5
	kindGoAway kind = 6
)

const (
	flagChosen   = 1 // of a call
	flagNoRetry  = 2 // of a call
	flagOnce     = 4 // of a call
	flagRedo     = 8 // of a call, whose head then ends with the number of the redo
	flagReplayed = 1 // of a reply
)

const (
	prefixSize = 17
	maxHead    = 64 << 10
	maxBody    = 1 << 30
)

// A prefix begins every frame. A head of fields follows it, and then a body.
type prefix struct {
	kind       kind
	id         uint64
	head, body int64 // their lengths
}

func readPrefix(r *bufio.Reader) (prefix, error) {
	b, err := r.Peek(prefixSize)
	if err != nil {
		return prefix{}, err
	}
	p := parsePrefix(b)
	_, err = r.Discard(prefixSize)
	return p, err
}

func parsePrefix(b []byte) prefix {
	return prefix{kind(b[0]), binary.BigEndian.Uint64(b[1:]), int64(binary.BigEndian.Uint32(b[9:])), int64(binary.BigEndian.Uint32(b[13:]))}
}

// readParts reads a frame's head and body. Of a body over the limit it keeps one
// byte too many, which package do then refuses, and skips the rest.
func readParts(r *bufio.Reader, p prefix, limit int) (head, body []byte, err error) {
	kept := min(p.body-1, int64(limit)) + 1
	if kept > maxBody {
		return nil, nil, errors.New("a frame's body is over 1 GiB")
	}
	// A peer has to send more than a prefix to use much memory.
	var parts []byte
	for size := int(p.head + kept); len(parts) < size; {
		read := len(parts)
		next := min(size-read, max(3*read, maxMessage))
		parts = slices.Grow(parts, next)[:read+next]
		if _, err = io.ReadFull(r, parts[read:]); err != nil {
			return nil, nil, err
		}
	}
	return parts[:p.head], parts[p.head:], skip(r, p.body-kept)
}

func skip(r *bufio.Reader, n int64) (err error) {
	if n > 0 {
		_, err = io.CopyN(io.Discard, r, n)
	}
	return err
}

// appendPrefix appends a frame that is empty, or that [endFrame] will complete.
func appendPrefix(b []byte, k kind, id uint64) []byte {
	return append(binary.BigEndian.AppendUint64(append(b, byte(k)), id), 0, 0, 0, 0, 0, 0, 0, 0)
}

// endFrame completes the frame at b[start:], whose head has been appended.
func endFrame(b []byte, start int, body []byte) []byte {
	binary.BigEndian.PutUint32(b[start+9:], uint32(len(b)-start-prefixSize))
	binary.BigEndian.PutUint32(b[start+13:], uint32(len(body)))
	return append(b, body...)
}

// appendCall appends an attempt that has waited for its turn to be written. The
// wait counts, or the server would work past the caller's deadline.
func appendCall(b []byte, id uint64, a *message.Attempt, waited time.Duration) []byte {
	var stamp, deadline int64
	if !a.Stamp.IsZero() {
		stamp = max(a.Stamp.UnixMicro(), 1)
	}
	if a.Deadline != 0 {
		deadline = max(wire.CeilMicros(a.Deadline-waited), 1)
	}
	start := len(b)
	b = appendPrefix(b, kindCall, id)
	b = appendNumbers(b, flag(a.Chosen, flagChosen)|flag(a.NoRetry, flagNoRetry)|flag(a.Once, flagOnce)|flag(a.Redo > 0, flagRedo), stamp, wire.CeilMicros(a.Age+waited), deadline)
	b = appendTexts(b, a.Method, a.Object, a.Key, a.Chain)
	var count int64
	for _, values := range a.Header {
		count += int64(len(values))
	}
	b = appendNumbers(b, count)
	for name, values := range a.Header {
		for _, value := range values {
			b = appendTexts(b, name, value)
		}
	}
	if a.Redo > 0 {
		b = appendNumbers(b, int64(a.Redo))
	}
	return endFrame(b, start, a.Body)
}

// decodeCall fills in a from the head of a call.
func decodeCall(head []byte, a *message.Attempt) error {
	f := fields{head: head, text: string(head)}
	flags := f.number()
	a.Chosen, a.NoRetry, a.Once = flags&flagChosen != 0, flags&flagNoRetry != 0, flags&flagOnce != 0
	if stamp := f.duration(); stamp != 0 {
		a.Stamp = time.UnixMicro(stamp.Microseconds())
	}
	a.Age, a.Deadline = f.duration(), f.duration()
	// An open object keeps its name, which must not keep the headers alive with it.
	a.Method, a.Object, a.Key, a.Chain = f.string(), strings.Clone(f.string()), f.string(), f.string()
	for count := f.number(); count > 0 && f.err == nil; count-- {
		if a.Header == nil {
			a.Header = http.Header{}
		}
		a.Header.Add(f.string(), f.string())
	}
	if flags&flagRedo != 0 {
		a.Redo = int(min(f.number(), math.MaxInt32))
	}
	return f.err
}

func appendReply(b []byte, id uint64, r *message.Reply) []byte {
	start := len(b)
	b = appendPrefix(b, kindReply, id)
	b = appendNumbers(b, flag(r.Replayed, flagReplayed), int64(r.Status), wire.CeilMicros(r.RetryAfter))
	return endFrame(b, start, r.Body)
}

// decodeReply fills in r from the head of a reply.
func decodeReply(head []byte, r *message.Reply) error {
	f := fields{head: head}
	r.Replayed = f.number()&flagReplayed != 0
	r.Status, r.RetryAfter = int(min(f.number(), 999)), f.duration()
	return f.err
}

func flag(set bool, bit int64) int64 {
	if set {
		return bit
	}
	return 0
}

func appendNumbers(b []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, uint64(max(n, 0)))
	}
	return b
}

func appendTexts(b []byte, texts ...string) []byte {
	for _, text := range texts {
		b = append(binary.AppendUvarint(b, uint64(len(text))), text...)
	}
	return b
}

var errHead = errors.New("the frame's head is malformed")

// fields reads a head. Bytes after the last field are left for later versions.
type fields struct {
	head []byte
	text string // the head again, so that all its strings share one allocation
	at   int
	err  error
}

func (f *fields) number() uint64 {
	n, size := binary.Uvarint(f.head[f.at:])
	if size <= 0 {
		f.err = errHead
		return 0
	}
	f.at += size
	return n
}

// duration caps what it reads at 146 years, so that sums do not overflow.
func (f *fields) duration() time.Duration {
	return time.Duration(min(f.number(), math.MaxInt64/2000)) * time.Microsecond
}

func (f *fields) string() string {
	size := f.number()
	if size > uint64(len(f.head)-f.at) {
		f.err = errHead
		return ""
	}
	f.at += int(size)
	return f.text[f.at-int(size) : f.at]
}
