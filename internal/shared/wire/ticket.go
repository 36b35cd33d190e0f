package wire

import (
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// A Ticket says which call is to be settled. Its text is these fields, in order,
// each percent-encoded, between "do1" and a checksum, all joined by colons:
//
//	do1:cart.Cart:Checkout::order-7:chosen:1798282800000000:1798282800000000:0::=ann:5f0c11aa
//
// The checksum is the CRC-32 (IEEE) of all before its colon. Without it a damaged
// key would name a call that never was, and be told "not run".
type Ticket struct {
	// Service and Method are empty in a ticket that serves for any method.
	Service, Method, Object string
	Key                     string
	// Chosen is the kind of the call's record, written "chosen" or "random".
	Chosen bool
	// Stamp is what the attempts carried, and zero if that is not known. Sent is no
	// later than the first send, by the caller's own clock. Both are in microseconds.
	Stamp, Sent time.Time
	// Redo is 0 for the call itself, 1 for its redo, 2 for the redo of that.
	Redo int
	// Fingerprint is that of the arguments, in hex. It is zero if it is not known.
	Fingerprint [16]byte
	// Caller, if set, is whose key it is. It is written after "=".
	Caller *string
}

const (
	ticketPrefix = "do1:"
	ticketFields = 10
	maxTicket    = 16 << 10

	// MaxRedos bounds the records that one settle reads.
	MaxRedos = 100
)

// Encode returns the ticket's text.
func (t *Ticket) Encode() string {
	kind, fingerprint, caller := "random", "", ""
	if t.Chosen {
		kind = "chosen"
	}
	if t.Fingerprint != [16]byte{} {
		fingerprint = hex.EncodeToString(t.Fingerprint[:])
	}
	if t.Caller != nil {
		caller = "=" + escape(*t.Caller)
	}
	text := ticketPrefix + strings.Join([]string{
		escape(t.Service), escape(t.Method), escape(t.Object), escape(t.Key),
		kind, formatTime(t.Stamp), formatTime(t.Sent), strconv.Itoa(t.Redo), fingerprint, caller,
	}, ":")
	return text + ":" + checksum(text)
}

// ParseTicket reads what [Ticket.Encode] wrote, with any space around it. Its
// errors never quote the ticket, which holds the key.
func ParseTicket(text string) (t Ticket, err error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	end := strings.LastIndexByte(text, ':')
	switch {
	case text == "":
		return t, errors.New("the ticket is empty")
	case len(text) > maxTicket:
		return t, fmt.Errorf("the ticket has %d bytes; the limit is %d", len(text), maxTicket)
	case !strings.HasPrefix(text, ticketPrefix):
		return t, errors.New(`the ticket is damaged, or of a newer format: it does not start with "do1:"`)
	case text[end+1:] != checksum(text[:end]):
		return t, errors.New("the ticket is damaged: its checksum does not match")
	}
	f := strings.Split(text[:end], ":")[1:]
	if len(f) != ticketFields {
		return t, fmt.Errorf("the ticket is damaged: it has %d fields, not %d", len(f), ticketFields)
	}
	// A field that cannot be read is left zero, and then fails the comparison below.
	t = Ticket{
		Service: unescape(f[0]), Method: unescape(f[1]), Object: unescape(f[2]), Key: unescape(f[3]),
		Chosen: f[4] == "chosen", Stamp: parseTime(f[5]), Sent: parseTime(f[6]),
	}
	t.Redo, _ = strconv.Atoi(f[7])
	fingerprint, _ := hex.DecodeString(f[8])
	copy(t.Fingerprint[:], fingerprint)
	if caller, ok := strings.CutPrefix(f[9], "="); ok {
		t.Caller = new(unescape(caller))
	}
	if t.Encode() != text || t.Sent.IsZero() || t.Redo < 0 || t.Redo > MaxRedos {
		return Ticket{}, errors.New("the ticket is damaged: a field is malformed")
	}
	return t, CheckName("ticket's key", t.Key)
}

// Bind makes t the ticket of a call to a method, and fails if it is another's. An
// empty object, here or in the ticket, agrees with any.
func (t *Ticket) Bind(service, method, object string) error {
	switch {
	case t.Method != "" && (t.Service != service || t.Method != method):
		return fmt.Errorf("the ticket is for %.200q, not for %q", t.Service+"."+t.Method, service+"."+method)
	case t.Object != "" && object != "" && t.Object != object:
		return errors.New("the ticket is for another object or path")
	case object != "":
		t.Object = object
	}
	t.Service, t.Method = service, method
	return nil
}

func checksum(text string) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(text))) }

// escape leaves only letters, digits and -_.~ as they are.
func escape(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

func unescape(s string) string {
	s, _ = url.PathUnescape(s)
	return s
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return strconv.FormatInt(max(t.UnixMicro(), 1), 10)
}

func parseTime(s string) time.Time {
	n, err := strconv.ParseInt(s, 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.UnixMicro(micros(n).Microseconds())
}
