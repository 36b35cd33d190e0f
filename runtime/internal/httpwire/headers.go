// Package httpwire reads and writes attempts and replies as HTTP, for clients and
// servers alike.
package httpwire

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/message"
)

// Header values that never change. Each is full, so appending to one copies it.
var (
	ValueOne     = []string{"1"}
	ValueTrue    = []string{"true"}
	ValueJSON    = []string{wire.TypeJSON}
	ValueProblem = []string{wire.TypeProblem}
)

// WriteAttempt sets the headers that carry an attempt. It removes those that do
// not apply, since h may be a copy of an incoming request's.
func WriteAttempt(a *message.Attempt, h http.Header) {
	values := make([]string, 0, 5)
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
	set(wire.HeaderOnce, a.Once, one)
	set(wire.HeaderRedo, a.Redo > 0, func() string { return strconv.Itoa(a.Redo) })
	set(wire.HeaderObject, a.Object != "", func() string { return url.PathEscape(a.Object) })
	set(wire.HeaderChain, a.Chain != "", func() string { return a.Chain })
}

// ReadAttempt is the inverse of WriteAttempt.
func ReadAttempt(a *message.Attempt, h http.Header) (err error) {
	if len(h[wire.HeaderKey]) > 1 || len(h[wire.HeaderObject]) > 1 {
		return fmt.Errorf("a request may have only one %s header, and one %s", wire.HeaderKey, wire.HeaderObject)
	}
	a.Chosen, a.NoRetry, a.Chain = First(h, wire.HeaderChosen) != "", First(h, wire.HeaderNoRetry) != "", First(h, wire.HeaderChain)
	ReadAdditions(a, h)
	if a.Key, err = wire.ParseKey(First(h, wire.HeaderKey)); err != nil {
		return err
	}
	if a.Object, err = url.PathUnescape(First(h, wire.HeaderObject)); err != nil {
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

// WithAdditions returns a's header with the fields that do.Attempt lacks, since every
// sender carries a header, however old the sender is.
func WithAdditions(a *message.Attempt) http.Header {
	if !a.Once && a.Redo == 0 {
		return a.Header
	}
	h := make(http.Header, len(a.Header)+1)
	maps.Copy(h, a.Header)
	if a.Once {
		h[wire.HeaderOnce] = ValueOne
	}
	if a.Redo > 0 {
		h[wire.HeaderRedo] = []string{strconv.Itoa(a.Redo)}
	}
	return h
}

// ReadAdditions is the inverse of WithAdditions. A malformed redo is read as -1.
func ReadAdditions(a *message.Attempt, h http.Header) {
	a.Once = First(h, wire.HeaderOnce) != ""
	if redo := First(h, wire.HeaderRedo); redo != "" {
		var err error
		if a.Redo, err = strconv.Atoi(redo); err != nil {
			a.Redo = -1
		}
	}
}

// First is [http.Header.Get] for a name that is in canonical form already.
func First(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// IsJSON reports whether a Content-Type is application/json.
func IsJSON(contentType string) bool { return IsType(contentType, wire.TypeJSON) }

// IsType reports whether a Content-Type names a media type.
func IsType(contentType, want string) bool {
	mediaType, _, _ := strings.Cut(contentType, ";")
	return strings.EqualFold(strings.TrimSpace(mediaType), want)
}

// CheckHeader refuses what net/http would refuse without proof that nothing was
// sent. The usual case is a token read from a file with its newline.
func CheckHeader(h http.Header) error {
	for name, values := range h {
		if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }) {
			return fmt.Errorf("%q is not a header's name", name)
		}
		for _, value := range values {
			if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
				return fmt.Errorf("the value of %s holds a line break or another control character", name)
			}
		}
	}
	return nil
}
