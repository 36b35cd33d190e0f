package wire

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"net/http"
)

// An Outcome is what a ledger stores for a replay. Its bytes are:
//
//	1           the format
//	2 bytes     the status, big-endian
//	4 bytes     the length of the headers, big-endian; 0 for a dispatcher's outcome
//	headers     a JSON object of arrays of base64, since a header may hold any bytes
//	the rest    the body
//
// No bytes at all stand for an outcome that could not be stored.
type Outcome struct {
	Status int
	Header http.Header
	Body   []byte
}

const (
	outcomeFormat = 1
	outcomePrefix = 7
)

// Encode returns the outcome's bytes.
func (o Outcome) Encode() []byte {
	var header []byte
	if len(o.Header) > 0 {
		values := map[string][][]byte{}
		for name, list := range o.Header {
			values[name] = [][]byte{} // a header without values is one that is suppressed
			for _, value := range list {
				values[name] = append(values[name], []byte(value))
			}
		}
		header, _ = json.Marshal(values) // a map of bytes always encodes
	}
	out := append(make([]byte, 0, outcomePrefix+len(header)+len(o.Body)), outcomeFormat)
	out = binary.BigEndian.AppendUint16(out, uint16(o.Status))
	out = binary.BigEndian.AppendUint32(out, uint32(len(header)))
	return append(append(out, header...), o.Body...)
}

var errOutcome = errors.New("the stored outcome is damaged, or of a newer format")

// DecodeOutcome reads what [Outcome.Encode] wrote. The body shares its bytes.
func DecodeOutcome(stored []byte) (Outcome, error) {
	if len(stored) < outcomePrefix || stored[0] != outcomeFormat {
		return Outcome{}, errOutcome
	}
	status, size, rest := int(binary.BigEndian.Uint16(stored[1:])), binary.BigEndian.Uint32(stored[3:]), stored[outcomePrefix:]
	if status < 200 || status > 999 || uint64(size) > uint64(len(rest)) {
		return Outcome{}, errOutcome
	}
	o := Outcome{Status: status, Body: rest[size:]}
	if size > 0 {
		var values map[string][][]byte
		if json.Unmarshal(rest[:size], &values) != nil {
			return Outcome{}, errOutcome
		}
		o.Header = http.Header{}
		for name, list := range values {
			o.Header[name] = nil
			for _, value := range list {
				o.Header[name] = append(o.Header[name], string(value))
			}
		}
	}
	return o, nil
}
