package codec

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
)

// This file is the fingerprint of the first release, written as plainly as it can
// be. It shares no code with the codec, and never changes.

// referenceForm returns the canonical form of what [parse] returns.
func referenceForm(value any) []byte {
	switch v := value.(type) {
	case bool:
		return map[bool][]byte{true: {'t'}, false: {'f'}}[v]
	case json.Number:
		return []byte("#" + v + ";")
	case string:
		return append(binary.BigEndian.AppendUint32([]byte("s"), uint32(len(v))), v...)
	case []any:
		form := []byte("[")
		for _, element := range v {
			form = append(form, referenceForm(element)...)
		}
		return append(form, ']')
	case map[string]any:
		h := sha256.New()
		for _, name := range slices.Sorted(maps.Keys(v)) {
			h.Write(referenceForm(name))
			h.Write(referenceForm(v[name]))
		}
		return h.Sum([]byte("o"))
	}
	return []byte("n")
}

// referenceFingerprint is that of a whole text.
func referenceFingerprint(value any) [16]byte {
	sum := sha256.Sum256(referenceForm(value))
	return [16]byte(sum[:16])
}

// referenceArgsFingerprint is that of the arguments that are not zero.
func referenceArgsFingerprint(args map[string]any) [16]byte {
	return [16]byte(referenceForm(args)[1:17])
}

// parse returns the value of a valid text, with numbers as they are written.
func parse(text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		panic(err)
	}
	return value
}
