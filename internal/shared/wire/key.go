package wire

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
)

// MaxName is the most bytes that a key or an object's name may have.
const MaxName = 255

// CheckName checks a key or an object's name. What is how the error calls it.
func CheckName(what, name string) error {
	switch {
	case name == "":
		return fmt.Errorf("the %s is empty", what)
	case len(name) > MaxName:
		return fmt.Errorf("the %s has %d bytes; the limit is %d", what, len(name), MaxName)
	}
	return nil
}

// Hash returns the digest of a list of texts. Each goes in after its length (as
// a uvarint), so no two lists share their input. Digests are stored, so this
// never changes.
func Hash(parts ...string) [16]byte {
	input := make([]byte, 0, 192)
	for _, part := range parts {
		input = append(binary.AppendUvarint(input, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(input)
	return [16]byte(sum[:16])
}

// RecordID names a record.
func RecordID(caller, service, object, method, key string) [16]byte {
	return Hash(caller, service, object, method, key)
}
