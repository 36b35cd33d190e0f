package codec

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

// Fingerprint returns a hash of any JSON text that ignores spacing, escapes and
// the order of members. It is the first half of the SHA-256 of a canonical form.
// Fingerprints are stored, so that form never changes:
//
//	null, true, false   'n', 't', 'f'
//	number              '#', the literal, ';'
//	string              's', its length in 4 bytes (big-endian), its unescaped bytes
//	array               '[', the elements, ']'
//	object              'o', SHA-256 of each name and value, in the order of the names
//
// So {"b":[1.0], "a":"\u0078"} is 'o' and the hash of s1a s1x s1b [#1.0;].
// Hashing each object as it closes keeps the work linear at any depth.
func Fingerprint(text []byte) ([16]byte, error) {
	d := newDecoder(text, true)
	defer d.release()
	if err := d.skip(); err != nil {
		return [16]byte{}, err
	}
	return half(sha256.Sum256(d.out)), d.end()
}

func half(sum [sha256.Size]byte) [16]byte { return [16]byte(sum[:16]) }

// The sizes of parts of the canonical form.
const (
	stringHeader = 5
	objectSize   = 1 + sha256.Size
)

func appendCanonical(out, text []byte) []byte {
	return append(binary.BigEndian.AppendUint32(append(out, 's'), uint32(len(text))), text...)
}

// A member of an object that is being read. Its name and value are out[start:end].
type member struct {
	order      uint64 // the first 8 bytes of its name, which settle most comparisons
	start, end int
}

func orderOf(name []byte) uint64 {
	var first [8]byte
	copy(first[:], name)
	return binary.BigEndian.Uint64(first[:])
}

func (s *scanner) nameOf(m member) []byte {
	name := s.out[m.start+stringHeader:]
	return name[:binary.BigEndian.Uint32(s.out[m.start+1:])]
}

// sort puts members in the order of their names, and refuses a name that repeats.
func (s *scanner) sort(members []member) error {
	// Most objects are small, and their names differ early.
	settled := len(members) <= 16
	for i := 1; i < len(members) && settled; i++ {
		m, j := members[i], i
		for ; j > 0 && members[j-1].order > m.order; j-- {
			members[j] = members[j-1]
		}
		members[j] = m
		settled = j == 0 || members[j-1].order != m.order
	}
	if settled {
		return nil
	}
	compare := func(a, b member) int {
		if a.order != b.order {
			return cmp.Compare(a.order, b.order)
		}
		return bytes.Compare(s.nameOf(a), s.nameOf(b))
	}
	slices.SortFunc(members, compare)
	for i := 1; i < len(members); i++ {
		if compare(members[i-1], members[i]) == 0 {
			return twoMembers(s.nameOf(members[i]))
		}
	}
	return nil
}

// hash hashes members that are sorted, and take about size bytes.
func (s *scanner) hash(members []member, size int) (sum [sha256.Size]byte) {
	if size > 4<<10 { // then a copy costs more than many small writes
		h := sha256.New()
		for _, m := range members {
			h.Write(s.out[m.start:m.end])
		}
		h.Sum(sum[:0])
		return sum
	}
	s.sorted = s.sorted[:0]
	for _, m := range members {
		s.sorted = append(s.sorted, s.out[m.start:m.end]...)
	}
	return sha256.Sum256(s.sorted)
}
