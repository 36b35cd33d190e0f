package jsontype

import "go/types"

// Encoder returns the method, such as MarshalJSON, that encodes an addressable
// value of type t, or nil.
func Encoder(t types.Type) *types.Func { return encoder(t, true).of(t) }

// Decoder returns the method, such as UnmarshalJSON, that decodes into t, or nil.
func Decoder(t types.Type) *types.Func { return decoder(t).of(t) }

func (m method) of(t types.Type) *types.Func {
	if m.name == "" {
		return nil
	}
	obj, _, _ := types.LookupFieldOrMethod(t, true, nil, m.name)
	return obj.(*types.Func)
}
