package valkey

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/ledger"
)

// encodeWrite returns w as ledger.lua reads it. Times are floats, as all of Lua's
// numbers are, and exact until the year 2255.
func encodeWrite(w *sqlstore.Write) string {
	c := &w.Claim
	var stamp int64
	if !c.Stamp.IsZero() {
		stamp = max(c.Stamp.UnixMicro(), 1) // 0 would mean no stamp
	}
	const head = 1 + 16 + 8 + 2 + 3*8
	b := make([]byte, 0, head+len(c.Label)+len(w.Outcome))
	b = append(append(b, byte(w.Op)), c.Fingerprint[:]...)
	b = append(binary.BigEndian.AppendUint64(b, c.Owner), bit(c.Chosen), bit(c.TakeOver))
	for _, micros := range [...]int64{stamp, c.Age.Microseconds(), c.Lease.Microseconds()} {
		b = binary.BigEndian.AppendUint64(b, math.Float64bits(float64(micros)))
	}
	if w.Op == sqlstore.Claim {
		b = append(b, c.Label...)
	}
	return valkey.BinaryString(append(b, w.Outcome...))
}

func bit(b bool) byte {
	if b {
		return 1
	}
	return 0
}

// A record is one field of the ledger's hash.
type record struct {
	ledger.Stored
	chosen bool
	date   time.Time
	label  string
}

func decodeRecord(text string) (r record, err error) {
	var head struct {
		Fingerprint    ledger.Digest
		Owner          uint64
		Chosen         bool
		Date, LeaseEnd float64 // LeaseEnd is 0 with no lease, and -1 once finished
	}
	b := []byte(text)
	n, err := binary.Decode(b, binary.BigEndian, &head)
	if err != nil {
		return r, errors.New("the ledger is corrupt: a record is too short")
	}
	r.Fingerprint, r.Owner, r.chosen, r.date = head.Fingerprint, head.Owner, head.Chosen, time.UnixMicro(int64(head.Date))
	switch {
	case head.LeaseEnd < 0:
		r.Finished, r.Outcome = true, b[n:]
	case head.LeaseEnd > 0:
		r.LeaseEnd, r.label = time.UnixMicro(int64(head.LeaseEnd)), text[n:]
	}
	return r, nil
}
