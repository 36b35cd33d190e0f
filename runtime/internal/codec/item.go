package codec

import "reflect"

// EncodeItem returns the frame of one item of a stream, without the end of its line.
// The item is a pointer.
func EncodeItem(item any) ([]byte, error) {
	e := newEncoder()
	defer e.release()
	v := reflect.ValueOf(item).Elem()
	if err := e.topMember("item", v, planOf(v.Type())); err != nil {
		return nil, err
	}
	return e.body(), nil
}

// DecodeItem fills what item points to, which is zero, from the value in a frame.
func DecodeItem(value []byte, item any) error {
	d := newDecoder(value, false)
	defer d.release()
	v := reflect.ValueOf(item).Elem()
	if err := d.value(v, planOf(v.Type())); err != nil {
		return err
	}
	return d.end()
}
