package jsonrule

// The methods by which a type encodes and decodes itself.
const (
	MarshalJSONTo     = "MarshalJSONTo"
	MarshalJSON       = "MarshalJSON"
	AppendText        = "AppendText"
	MarshalText       = "MarshalText"
	UnmarshalJSONFrom = "UnmarshalJSONFrom"
	UnmarshalJSON     = "UnmarshalJSON"
	UnmarshalText     = "UnmarshalText"
)

// Marshalers returns the methods that may encode a type. The first that it has is used.
func Marshalers() []string {
	if V2 {
		return []string{MarshalJSONTo, MarshalJSON, AppendText, MarshalText}
	}
	return []string{MarshalJSON, MarshalText}
}

// Unmarshalers returns the methods that may decode a type. The first that it has is used.
func Unmarshalers() []string {
	if V2 {
		return []string{UnmarshalJSONFrom, UnmarshalJSON, UnmarshalText}
	}
	return []string{UnmarshalJSON, UnmarshalText}
}

// IsText reports whether a method writes or reads the text of a JSON string, and
// not JSON.
func IsText(method string) bool {
	return method == AppendText || method == MarshalText || method == UnmarshalText
}

// Inverse returns the method that undoes a method.
func Inverse(method string) string {
	return map[string]string{
		MarshalJSONTo: UnmarshalJSONFrom, MarshalJSON: UnmarshalJSON, AppendText: UnmarshalText, MarshalText: UnmarshalText,
		UnmarshalJSONFrom: MarshalJSONTo, UnmarshalJSON: MarshalJSON, UnmarshalText: MarshalText,
	}[method]
}

// NeedsInverse reports whether a type that has only this method cannot be expected
// to arrive as it was sent. A scalar is a boolean, a number or a string.
func NeedsInverse(method string, scalar, isString bool) bool {
	switch method {
	case MarshalJSONTo, MarshalJSON:
		// A struct, slice or map that encodes itself often only adds or tidies
		// members, which plain decoding reads. A scalar changes its form.
		return scalar
	case UnmarshalText:
		return !isString
	}
	// A lone UnmarshalJSON usually accepts the plain form and more.
	return IsText(method)
}
