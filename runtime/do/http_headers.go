package do

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
)

// Header values that never change. Each is full, so appending to one copies it.
var (
	valueOne     = []string{"1"}
	valueTrue    = []string{"true"}
	valueJSON    = []string{wire.TypeJSON}
	valueProblem = []string{wire.TypeProblem}
)

// writeHeaders sets the headers that carry an attempt. It removes those that do
// not apply, since h may be a copy of an incoming request's.
func (a *Attempt) writeHeaders(h http.Header) {
	values := make([]string, 0, 4)
	set := func(name string, applies bool, value func() string) {
		if !applies {
			delete(h, name)
			return
		}
		values = append(values, value())
		h[name] = slices.Clip(values[len(values)-1:])
	}
	one := func() string { return "1" }
	set(wire.HeaderKey, a.Key != "", func() string { return wire.FormatKey(a.Key) })
	set(wire.HeaderChosen, a.Chosen, one)
	set(wire.HeaderStamp, !a.Stamp.IsZero(), func() string { return strconv.FormatInt(max(a.Stamp.UnixMicro(), 1), 10) })
	set(wire.HeaderAge, a.Age > 0, func() string { return wire.FormatMicros(a.Age) })
	set(wire.HeaderDeadline, a.Deadline > 0, func() string { return wire.FormatMicros(a.Deadline) })
	set(wire.HeaderNoRetry, a.NoRetry, one)
	set(wire.HeaderObject, a.Object != "", func() string { return url.PathEscape(a.Object) })
	set(wire.HeaderChain, a.Chain != "", func() string { return a.Chain })
}

// readHeaders is the inverse of writeHeaders.
func (a *Attempt) readHeaders(h http.Header) (err error) {
	if len(h[wire.HeaderKey]) > 1 || len(h[wire.HeaderObject]) > 1 {
		return fmt.Errorf("a request may have only one %s header, and one %s", wire.HeaderKey, wire.HeaderObject)
	}
	a.Chosen, a.NoRetry, a.Chain = first(h, wire.HeaderChosen) != "", first(h, wire.HeaderNoRetry) != "", first(h, wire.HeaderChain)
	if a.Key, err = wire.ParseKey(first(h, wire.HeaderKey)); err != nil {
		return err
	}
	if a.Object, err = url.PathUnescape(first(h, wire.HeaderObject)); err != nil {
		return fmt.Errorf("the %s header: %w", wire.HeaderObject, err)
	}
	if a.Age, err = wire.ParseMicros(h, wire.HeaderAge); err != nil {
		return err
	}
	if a.Deadline, err = wire.ParseMicros(h, wire.HeaderDeadline); err != nil {
		return err
	}
	stamp, err := wire.ParseMicros(h, wire.HeaderStamp)
	if len(h[wire.HeaderStamp]) > 0 {
		a.Stamp = time.UnixMicro(stamp.Microseconds())
	}
	return err
}

// first is [http.Header.Get] for a name that is in canonical form already.
func first(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

func isJSON(contentType string) bool {
	mediaType, _, _ := strings.Cut(contentType, ";")
	return strings.EqualFold(strings.TrimSpace(mediaType), wire.TypeJSON)
}

// readBody reads a body of the declared length, which is -1 if unknown. It stops
// one byte past limit. A peer has to send more than a header to use much memory.
func readBody(body io.Reader, length int64, limit int) ([]byte, error) {
	if length < 0 || length > int64(min(limit, 128<<10)) {
		return io.ReadAll(io.LimitReader(body, int64(min(limit, 1<<31-2))+1))
	}
	// The spare byte makes the read go on to the end, which frees the connection.
	buf := make([]byte, length+1)
	for n := 0; ; {
		m, err := body.Read(buf[n:])
		switch n += m; {
		case errors.Is(err, io.EOF):
			return buf[:n], nil
		case err != nil:
			return nil, err
		case n == len(buf): // something before us has replaced the body
			rest, err := readBody(body, -1, limit-n)
			return append(buf, rest...), err
		}
	}
}
