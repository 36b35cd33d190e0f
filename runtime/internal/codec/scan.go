package codec

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"unicode/utf16"
	"unicode/utf8"
)

// MaxDepth is how deeply arrays and objects may nest.
const MaxDepth = 1000

// maxNumber is the most characters that a number may have. The time to read a
// big.Int grows with their square.
const maxNumber = 10_000

// A scanner checks JSON and brings it into the canonical form that fingerprints
// are made of, in one pass. It refuses what encoding/json would alter in
// silence: invalid UTF-8, half a surrogate pair, and a repeated member name.
//
// Fingerprints are stored, so the form never changes:
//
//	null, true, false   'n', 't', 'f'
//	number              '#', the literal, ';'
//	string              's', its length in 4 bytes (big-endian), its unescaped bytes
//	array               '[', the elements, ']'
//	object              'o', SHA-256 of each name and value, in the order of the names
//
// So {"b":[1.0], "a":"\u0078"} is 'o' and the hash of s1a s1x s1b [#1.0;].
// Hashing each object as it closes keeps the work linear at any depth.
type scanner struct {
	in      []byte
	pos     int
	out     []byte
	members []member // of the objects that are open, innermost last
	sorted  []byte
}

// A member of an object. Its name and value are out[start:end].
type member struct {
	start, value, end int
	raw               []byte // the value as it was written
}

const stringHeader = 5

var scanners = sync.Pool{New: func() any { return new(scanner) }}

func newScanner(in []byte) *scanner {
	s := scanners.Get().(*scanner)
	s.in, s.pos, s.out = bytes.TrimPrefix(in, []byte("\uFEFF")), 0, s.out[:0]
	return s
}

func (s *scanner) release() {
	if cap(s.out) > 256<<10 {
		return
	}
	clear(s.members)
	s.in, s.members = nil, s.members[:0]
	scanners.Put(s)
}

// Fingerprint returns a hash of any JSON text that ignores spacing, escapes and
// the order of members.
func Fingerprint(text []byte) ([16]byte, error) {
	s := newScanner(text)
	defer s.release()
	if err := s.value(0); err != nil {
		return [16]byte{}, err
	}
	return half(sha256.Sum256(s.out)), s.end()
}

func half(sum [sha256.Size]byte) [16]byte { return [16]byte(sum[:16]) }

// topObject scans a text that must be an object, and returns its members in order.
func (s *scanner) topObject() ([]member, error) {
	if s.peek() != '{' {
		return nil, s.expected("an object, such as {}")
	}
	members, err := s.object(1)
	if err != nil {
		return nil, err
	}
	return members, s.end()
}

func (s *scanner) end() error {
	if s.peek(); s.pos < len(s.in) {
		return s.expected("the end")
	}
	return nil
}

func (s *scanner) name(m member) []byte { return s.out[m.start+stringHeader : m.value] }

// text returns the unescaped value of a member that is a string.
func (s *scanner) text(m member) ([]byte, bool) {
	if s.out[m.value] != 's' {
		return nil, false
	}
	return s.out[m.value+stringHeader : m.end], true
}

func (s *scanner) hash(members []member) [sha256.Size]byte {
	s.sorted = s.sorted[:0]
	for _, m := range members {
		s.sorted = append(s.sorted, s.out[m.start:m.end]...)
	}
	return sha256.Sum256(s.sorted)
}

// peek skips spacing and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.pos < len(s.in); s.pos++ {
		if c := s.in[s.pos]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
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

func (s *scanner) punctuation(c byte) bool { return s.peek() == c && s.accept(c) }

func (s *scanner) expected(what string) error {
	return fmt.Errorf("invalid JSON at byte %d: expected %s", s.pos, what)
}

var errTooDeep = errors.New("the JSON is nested more than " + strconv.Itoa(MaxDepth) + " deep")

func (s *scanner) value(depth int) error {
	switch c := s.peek(); c {
	case '{':
		start, open := len(s.out), len(s.members)
		members, err := s.object(depth + 1)
		if err != nil {
			return err
		}
		sum := s.hash(members)
		clear(members)
		s.out, s.members = append(append(s.out[:start], 'o'), sum[:]...), s.members[:open]
		return nil
	case '[':
		return s.array(depth + 1)
	case '"':
		return s.string()
	case 'n':
		return s.word("null")
	case 't':
		return s.word("true")
	case 'f':
		return s.word("false")
	}
	return s.number()
}

func (s *scanner) object(depth int) ([]member, error) {
	if depth > MaxDepth {
		return nil, errTooDeep
	}
	s.pos++
	first := len(s.members)
	for !s.punctuation('}') {
		if len(s.members) > first && !s.punctuation(',') {
			return nil, s.expected("a comma or }")
		}
		if s.peek() != '"' {
			return nil, s.expected("a name in double quotes")
		}
		m := member{start: len(s.out)}
		if err := s.string(); err != nil {
			return nil, err
		}
		if !s.punctuation(':') {
			return nil, s.expected("a colon")
		}
		s.peek()
		from := s.pos
		m.value = len(s.out)
		if err := s.value(depth); err != nil {
			return nil, err
		}
		m.end, m.raw = len(s.out), s.in[from:s.pos]
		s.members = append(s.members, m)
	}
	members := s.members[first:]
	slices.SortFunc(members, func(a, b member) int { return bytes.Compare(s.name(a), s.name(b)) })
	for i := 1; i < len(members); i++ {
		if name := s.name(members[i]); bytes.Equal(name, s.name(members[i-1])) {
			return nil, fmt.Errorf("the JSON has two members named %.64q", name)
		}
	}
	return members, nil
}

func (s *scanner) array(depth int) error {
	if depth > MaxDepth {
		return errTooDeep
	}
	s.pos++
	s.out = append(s.out, '[')
	for first := true; !s.punctuation(']'); first = false {
		if !first && !s.punctuation(',') {
			return s.expected("a comma or ]")
		}
		if err := s.value(depth); err != nil {
			return err
		}
	}
	s.out = append(s.out, ']')
	return nil
}

func (s *scanner) word(w string) error {
	if !bytes.HasPrefix(s.in[s.pos:], []byte(w)) {
		return s.expected("a value")
	}
	s.pos += len(w)
	s.out = append(s.out, w[0])
	return nil
}

func (s *scanner) number() error {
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
		return s.expected("a value")
	}
	if s.pos-start > maxNumber {
		return fmt.Errorf("the number at byte %d is longer than %d characters", start, maxNumber)
	}
	s.out = append(append(append(s.out, '#'), s.in[start:s.pos]...), ';')
	return nil
}

func (s *scanner) digits() bool {
	start := s.pos
	for s.pos < len(s.in) && '0' <= s.in[s.pos] && s.in[s.pos] <= '9' {
		s.pos++
	}
	return s.pos > start
}

// plainPrefix returns the length of the start of text that JSON does not escape.
func plainPrefix[T string | []byte](text T) int {
	// Eight bytes at a time: subtracting sets the top bit of any byte that is
	// below the subtrahend, and XOR turns the quote and the backslash into zero.
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	i := 0
	for ; i+8 <= len(text); i += 8 {
		b := text[i : i+8]
		x := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 | uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		if ((x-' '*ones)|((x^'"'*ones)-ones)|((x^'\\'*ones)-ones))&^x&tops != 0 {
			break
		}
	}
	for ; i < len(text); i++ {
		if c := text[i]; c < ' ' || c == '"' || c == '\\' {
			return i
		}
	}
	return len(text)
}

func (s *scanner) string() error {
	s.pos++
	header := len(s.out)
	s.out = append(s.out, 's', 0, 0, 0, 0)
	for {
		plain := s.in[s.pos : s.pos+plainPrefix(s.in[s.pos:])]
		if !utf8.Valid(plain) {
			return fmt.Errorf("the JSON string at byte %d is not valid UTF-8", s.pos)
		}
		s.out = append(s.out, plain...)
		s.pos += len(plain)
		if s.accept('"') {
			binary.BigEndian.PutUint32(s.out[header+1:], uint32(len(s.out)-header-stringHeader))
			return nil
		}
		if !s.accept('\\') {
			return s.expected("a closing quote")
		}
		if err := s.escape(); err != nil {
			return err
		}
	}
}

func (s *scanner) escape() error {
	const written, meant = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
	for i := range len(written) {
		if s.accept(written[i]) {
			s.out = append(s.out, meant[i])
			return nil
		}
	}
	r, ok := s.codeUnit()
	if !ok {
		return s.expected("an escape")
	}
	if utf16.IsSurrogate(r) {
		var low rune
		if s.accept('\\') {
			low, _ = s.codeUnit()
		}
		if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
			return s.expected("a whole surrogate pair")
		}
	}
	s.out = utf8.AppendRune(s.out, r)
	return nil
}

func (s *scanner) codeUnit() (rune, bool) {
	if !s.accept('u') || s.pos+4 > len(s.in) {
		return 0, false
	}
	n, err := strconv.ParseUint(string(s.in[s.pos:s.pos+4]), 16, 16)
	s.pos += 4
	return rune(n), err == nil
}
