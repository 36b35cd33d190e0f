package wire

import (
	"bytes"
	"encoding/json"
)

// Marshal is [json.Marshal] without the escapes for HTML, which would rewrite the
// &, < and > of a json.RawMessage.
func Marshal(v any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}
