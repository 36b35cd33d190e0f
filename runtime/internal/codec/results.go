package codec

import (
	"fmt"
	"reflect"

	"github.com/dogen/dogen/internal/shared/wire"
)

// EncodeResults returns the reply body for results, which are pointers.
func EncodeResults(results []any) ([]byte, error) {
	out := append(make([]byte, 0, 48), '{')
	for i, result := range results {
		v := reflect.ValueOf(result).Elem()
		var err error
		if out, err = appendValue(appendName(out, wire.ResultName(i)), v, typeInfoOf(v.Type())); err != nil {
			return nil, fmt.Errorf("%s: %w", wire.ResultName(i), err)
		}
	}
	return append(out, '}'), nil
}

// DecodeResults fills results from a reply body, or leaves them all zero. A
// result that only one side knows is skipped, so that one can be added.
func DecodeResults(body []byte, results []any) error {
	s := newScanner(body)
	defer s.release()
	members, err := s.topObject()
	if err != nil {
		return err
	}
	for i, result := range results {
		name, v := wire.ResultName(i), reflect.ValueOf(result).Elem()
		for _, m := range members {
			if string(s.name(m)) != name {
				continue
			}
			if err := s.decodeMember(m, v, typeInfoOf(v.Type()), false); err != nil {
				for _, result := range results {
					reflect.ValueOf(result).Elem().SetZero()
				}
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}
