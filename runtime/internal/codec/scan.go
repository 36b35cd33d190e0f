package codec

import (
	"fmt"
	"slices"
)

// MaxDepth is how deeply arrays and objects may nest.
const MaxDepth = 1000

// maxNumber is the most characters that a number may have. The time to read a
// big.Int grows with their square.
const maxNumber = 10_000

// A scanner reads and checks JSON, piece by piece. It refuses what encoding/json
// would alter in silence: invalid UTF-8, half a surrogate pair, and a repeated
// member name. If hashing is set, it also writes the canonical form of what it
// reads; see [Fingerprint].
type scanner struct {
	in      []byte
	pos     int
	depth   int
	hashing bool
	meter
	lengths

	out       []byte   // the canonical form; without hashing, only names
	members   []member // of the objects that are open, innermost last
	sorted    []byte
	unescaped []byte
}

// peek skips spacing and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.pos < len(s.in); s.pos++ {
		if c := s.in[s.pos]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

// accept takes the next byte if it is c.
func (s *scanner) accept(c byte) bool {
	if s.pos < len(s.in) && s.in[s.pos] == c {
		s.pos++
		return true
	}
	return false
}

// acceptText takes the next bytes if they are text.
func (s *scanner) acceptText(text string) bool {
	if rest := s.in[s.pos:]; len(rest) >= len(text) && string(rest[:len(text)]) == text {
		s.pos += len(text)
		return true
	}
	return false
}

func (s *scanner) punctuation(c byte) bool {
	if s.peek() == c {
		s.pos++
		return true
	}
	return false
}

func (s *scanner) expected(what string) error {
	return fmt.Errorf("invalid JSON at byte %d: expected %s", s.pos, what)
}

func (s *scanner) end() error {
	if s.peek(); s.pos < len(s.in) {
		return s.expected("the end")
	}
	return nil
}

// raw reads any value, and returns it as it was written.
func (s *scanner) raw() ([]byte, error) {
	s.peek()
	start := s.pos
	err := s.skip()
	return s.in[start:s.pos:s.pos], err
}

// skip reads any value.
func (s *scanner) skip() (err error) {
	switch s.peek() {
	case '{':
		return s.eachMember(func([]byte) error { return s.skip() })
	case '[':
		n, err := s.openArray()
		if err != nil {
			return err
		}
		return s.eachElement(n, func(int) error { return s.skip() })
	case '"':
		_, err = s.string()
	case 'n':
		err = s.word("null")
	case 't':
		err = s.word("true")
	case 'f':
		err = s.word("false")
	default:
		_, err = s.number()
	}
	return err
}

// An object is one that is being read: where its members and its canonical form begin.
type object struct{ members, out int }

func (s *scanner) openObject() (object, error) {
	s.pos++
	if s.depth++; s.depth > MaxDepth {
		return object{}, errTooDeep
	}
	return object{len(s.members), len(s.out)}, nil
}

// memberCost is about what the scanner holds for a member, besides its text.
const memberCost = 64

// name reads up to the value of a member. The caller reads that, and then gives m
// to endMember. The name is valid until the next string is read.
func (s *scanner) name(first bool) (m member, name []byte, err error) {
	if !first && !s.punctuation(',') {
		return m, nil, s.expected("a comma or }")
	}
	if s.peek() != '"' {
		return m, nil, s.expected("a name in double quotes")
	}
	if name, err = s.unquote(); err != nil {
		return m, nil, err
	}
	if !s.punctuation(':') {
		return m, nil, s.expected("a colon")
	}
	m = member{order: orderOf(name), start: len(s.out)}
	s.out = appendCanonical(s.out, name)
	return m, name, s.spend(memberCost)
}

func (s *scanner) endMember(m member) {
	m.end = len(s.out)
	s.members = append(s.members, m)
}

// closeObject replaces the members of an object with their hash.
func (s *scanner) closeObject(o object) error {
	members := s.members[o.members:]
	if err := s.sort(members); err != nil {
		return err
	}
	if s.hashing {
		sum := s.hash(members, len(s.out)-o.out)
		s.out = append(append(s.out[:o.out], 'o'), sum[:]...)
	} else {
		s.out = s.out[:o.out]
	}
	s.members = s.members[:o.members]
	s.depth--
	return nil
}

// eachMember reads an object. It calls read to read the value of each member.
func (s *scanner) eachMember(read func(name []byte) error) error {
	o, err := s.openObject()
	if err != nil {
		return err
	}
	for first := true; !s.punctuation('}'); first = false {
		m, name, err := s.name(first)
		if err != nil {
			return err
		}
		if err := read(name); err != nil {
			return err
		}
		s.endMember(m)
	}
	return s.closeObject(o)
}

// openArray begins an array, and returns how many elements it has if it is valid.
func (s *scanner) openArray() (int, error) {
	if s.depth++; s.depth > MaxDepth {
		return 0, errTooDeep
	}
	length, err := s.lengthAt(s.in, s.pos)
	if err != nil {
		return 0, err
	}
	s.pos++
	if !s.hashing {
		return length.elements, nil
	}
	// Of all values only an object can be far longer in the canonical form.
	if need := length.objects * objectSize; need > cap(s.out)-len(s.out) {
		need = max(need+2*(len(s.in)-s.pos), len(s.out))
		if err := s.spend(need); err != nil {
			return 0, err
		}
		s.out = slices.Grow(s.out, need)
	}
	s.out = append(s.out, '[')
	return length.elements, nil
}

// eachElement reads the rest of an array of n elements. It calls read to read each.
func (s *scanner) eachElement(n int, read func(i int) error) error {
	for i := range n {
		if i > 0 && !s.punctuation(',') {
			return s.expected("a comma or ]")
		}
		if err := read(i); err != nil {
			return err
		}
	}
	if !s.punctuation(']') {
		return s.expected("a comma or ]")
	}
	if s.hashing {
		s.out = append(s.out, ']')
	}
	s.depth--
	return nil
}

func (s *scanner) word(w string) error {
	if !s.acceptText(w) {
		return s.expected("a value")
	}
	if s.hashing {
		s.out = append(s.out, w[0])
	}
	return nil
}

// string reads a string. Its bytes are valid until the next string is read.
func (s *scanner) string() ([]byte, error) {
	text, err := s.unquote()
	if s.hashing {
		s.out = appendCanonical(s.out, text)
	}
	return text, err
}

// number reads a number, and returns it as it was written.
func (s *scanner) number() ([]byte, error) {
	start := s.pos
	s.accept('-')
	ok := s.accept('0') || s.digits()
	if ok && s.accept('.') {
		ok = s.digits()
	}
	if ok && (s.accept('e') || s.accept('E')) {
		_ = s.accept('+') || s.accept('-')
		ok = s.digits()
	}
	if !ok {
		return nil, s.expected("a value")
	}
	if s.pos-start > maxNumber {
		return nil, fmt.Errorf("the number at byte %d is longer than %d characters", start, maxNumber)
	}
	literal := s.in[start:s.pos]
	if s.hashing {
		s.out = append(append(append(s.out, '#'), literal...), ';')
	}
	return literal, nil
}

func (s *scanner) digits() bool {
	start, i := s.pos, s.pos
	for i < len(s.in) && s.in[i]-'0' <= 9 {
		i++
	}
	s.pos = i
	return i > start
}
