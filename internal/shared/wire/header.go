package wire

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// The headers. Times and durations in them are whole microseconds.
const (
	HeaderKey      = "Idempotency-Key"
	HeaderChosen   = "Do-Chosen"
	HeaderStamp    = "Do-Stamp"
	HeaderAge      = "Do-Age"
	HeaderDeadline = "Do-Deadline"
	HeaderNoRetry  = "Do-No-Retry"
	HeaderOnce     = "Do-Once"
	HeaderObject   = "Do-Object"
	HeaderRetrying = "Do-Retrying" // on a safe request, whose caller retries it, so that a gateway does not
	HeaderChain    = "Do-Chain"
	HeaderRedo     = "Do-Redo"
	HeaderSettle   = "Do-Settle" // marks a settle for the middleware, which has no method's name to extend

	HeaderMarker   = "Do-Version"  // on every reply of dogen's own; one without it is not believed
	HeaderCode     = "Do-Code"     // on a problem document
	HeaderHandler  = "Do-Handler"  // on the own response of a handler behind the middleware
	HeaderReleased = "Do-Released" // on such a response, if its key is free again
	HeaderReplayed = "Idempotent-Replayed"
)

// The media types of bodies.
const (
	TypeJSON    = "application/json"
	TypeProblem = "application/problem+json"
)

// FormatKey writes a key as an RFC 9651 string, or as a display string (%"…") if
// it holds more than printable ASCII.
func FormatKey(key string) string {
	if !strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
		if strings.IndexByte(key, '"') < 0 && strings.IndexByte(key, '\\') < 0 {
			return `"` + key + `"`
		}
		return strconv.Quote(key)
	}
	out := []byte(`%"`)
	for _, c := range []byte(key) {
		if c < ' ' || c > '~' || c == '%' || c == '"' {
			out = fmt.Appendf(out, "%%%02x", c)
		} else {
			out = append(out, c)
		}
	}
	return string(append(out, '"'))
}

var errKeySyntax = errors.New(`the Idempotency-Key header is not a well-formed string such as "8e03978e"`)

// ParseKey reads what [FormatKey] writes, or a key without quotes.
func ParseKey(value string) (string, error) {
	if inner, ok := strings.CutPrefix(value, `%"`); ok {
		inner, closed := strings.CutSuffix(inner, `"`)
		key, err := url.PathUnescape(inner)
		if !closed || err != nil {
			return "", errKeySyntax
		}
		return key, nil
	}
	inner, quoted := strings.CutPrefix(value, `"`)
	if !quoted {
		return value, nil
	}
	if end := strings.IndexByte(inner, '"'); end >= 0 && end == len(inner)-1 && strings.IndexByte(inner, '\\') < 0 {
		return inner[:end], nil
	}
	var key []byte
	for i := 0; i < len(inner); i++ {
		if inner[i] == '"' {
			if rest := inner[i+1:]; rest == "" || rest[0] == ';' { // parameters mean nothing here
				return string(key), nil
			}
			break
		}
		if inner[i] == '\\' {
			if i++; i == len(inner) || inner[i] != '"' && inner[i] != '\\' {
				break
			}
		}
		key = append(key, inner[i])
	}
	return "", errKeySyntax
}

// micros converts microseconds that a peer sent, which may be any number.
func micros(n int64) time.Duration {
	return time.Duration(min(max(n, 0), math.MaxInt64/2000)) * time.Microsecond
}

// FormatMicros writes a duration, rounded up.
func FormatMicros(d time.Duration) string { return strconv.FormatInt(CeilMicros(d), 10) }

// CeilMicros returns a duration in microseconds, rounded up.
func CeilMicros(d time.Duration) int64 {
	if d%time.Microsecond > 0 {
		return d.Microseconds() + 1
	}
	return d.Microseconds()
}

// ParseMicros reads a header that holds a duration, or a time as the duration
// since 1970. It is zero if the header is absent.
func ParseMicros(h http.Header, name string) (time.Duration, error) {
	values := h[name]
	if len(values) == 0 {
		return 0, nil
	}
	n, err := strconv.ParseUint(values[0], 10, 63)
	if err != nil {
		return 0, fmt.Errorf("the %s header is not a whole number of microseconds", name)
	}
	return micros(int64(n)), nil
}

// RetryAfter returns the pause that a reply asks for, which is zero if it asks
// for none or cannot be read. A date is measured from the reply's own Date, so
// that a wrong clock here does not shorten it.
func RetryAfter(h http.Header) time.Duration {
	value := h.Get("Retry-After")
	if value == "" {
		return 0
	}
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	date, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(h.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(0, date.Sub(now))
}
