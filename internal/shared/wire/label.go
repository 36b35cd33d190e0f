package wire

import "strings"

// A Label tells an operator which call an unfinished record belongs to. Its text is
// the fields that are kept, percent-encoded and joined by colons.
type Label struct {
	Service, Method string
	// Caller, Object and Key are kept only if Key is set.
	Caller, Object, Key string
}

// Encode returns the label's text, in which each field is cut to [MaxName] bytes.
func (l Label) Encode() string {
	field := func(s string) string { return escape(s[:min(len(s), MaxName)]) }
	if l.Key == "" {
		return field(l.Service) + ":" + field(l.Method)
	}
	return strings.Join([]string{field(l.Service), field(l.Method), field(l.Caller), field(l.Object), field(l.Key)}, ":")
}

// ParseLabel reads what [Label.Encode] wrote. What it cannot read is left empty.
func ParseLabel(text string) (l Label) {
	for _, field := range []*string{&l.Service, &l.Method, &l.Caller, &l.Object, &l.Key} {
		*field, text, _ = strings.Cut(text, ":")
		*field = unescape(*field)
	}
	return l
}
