package codec

import (
	"fmt"
	"reflect"

	"github.com/dogen/dogen/internal/shared/wire"
)

// EncodeResults returns the reply body for results, which are pointers.
func EncodeResults(results []any) ([]byte, error) {
	e := newEncoder()
	defer e.release()
	for i, result := range results {
		v := reflect.ValueOf(result).Elem()
		if err := e.topMember(wire.ResultName(i), v, planOf(v.Type())); err != nil {
			return nil, fmt.Errorf("%s: %w", wire.ResultName(i), err)
		}
	}
	return e.body(), nil
}

// DecodeResults fills results from a reply body, or leaves them all zero. A
// result that only one side knows is skipped, so that one can be added.
func DecodeResults(body []byte, results []any) error {
	d := newDecoder(body, false)
	defer d.release()
	if d.peek() != '{' {
		return d.expected(anObject)
	}
	err := d.eachMember(func(name []byte) error {
		for i, result := range results {
			if string(name) != wire.ResultName(i) {
				continue
			}
			v := reflect.ValueOf(result).Elem()
			v.SetZero()
			if err := d.value(v, planOf(v.Type())); err != nil {
				return fmt.Errorf("%s: %w", wire.ResultName(i), err)
			}
			return nil
		}
		return d.skip()
	})
	if err == nil {
		err = d.end()
	}
	if err != nil {
		for _, result := range results {
			reflect.ValueOf(result).Elem().SetZero()
		}
	}
	return err
}
