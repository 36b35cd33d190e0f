package codec

import (
	"cmp"
	"fmt"
	"reflect"

	"github.com/dogen/dogen/internal/shared/wire"
)

// DecodeSettle returns the ticket that the body of a settle stands for. It is as strict
// as [DecodeArgs], because a key that was misread has no record, and so has "not run".
func DecodeSettle(body []byte) (wire.Ticket, error) {
	var r wire.SettleRequest
	d, v := newDecoder(body, false), reflect.ValueOf(&r).Elem()
	defer d.release()
	d.rejectUnknown = true
	if err := cmp.Or(d.value(v, planOf(v.Type())), d.end()); err != nil {
		return wire.Ticket{}, fmt.Errorf("the body of a settle cannot be read: %w", err)
	}
	return r.Parse()
}
