package codec

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The characters that follow a backslash in a JSON string, and what they stand for.
const escapeLetters, escapedBytes = `"\/bfnrt`, "\"\\/\b\f\n\r\t"

// plainPrefix returns the length of the start of text that JSON does not escape.
// If it reports ascii, that start needs no check for UTF-8.
func plainPrefix[T string | []byte](text T) (n int, ascii bool) {
	// Eight bytes at a time: subtracting sets the top bit of any byte that is
	// below the subtrahend, and XOR turns the quote and the backslash into zero.
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	var all uint64
	for ; n+8 <= len(text); n += 8 {
		b := text[n : n+8]
		x := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 | uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		all |= x
		if found := ((x - ' '*ones) | ((x ^ '"'*ones) - ones) | ((x ^ '\\'*ones) - ones)) &^ x & tops; found != 0 {
			return n + bits.TrailingZeros64(found)/8, all&tops == 0
		}
	}
	for ; n < len(text) && text[n] >= ' ' && text[n] != '"' && text[n] != '\\'; n++ {
		all |= uint64(text[n])
	}
	return n, all&tops == 0
}

// appendString appends text as a JSON string, with only the escapes that JSON needs.
func appendString(out []byte, text string) ([]byte, error) {
	out = append(out, '"')
	for {
		n, ascii := plainPrefix(text)
		if !ascii && !utf8.ValidString(text[:n]) {
			return out, errInvalidUTF8
		}
		if out = append(out, text[:n]...); n == len(text) {
			return append(out, '"'), nil
		}
		const hex = "0123456789abcdef"
		if c, i := text[n], strings.IndexByte(escapedBytes, text[n]); i >= 0 {
			out = append(out, '\\', escapeLetters[i])
		} else {
			out = append(out, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
		text = text[n+1:]
	}
}

// unquote reads a string. Its bytes are valid until the next string is read.
func (s *scanner) unquote() ([]byte, error) {
	s.pos++
	for escaped := false; ; escaped = true {
		n, ascii := plainPrefix(s.in[s.pos:])
		plain := s.in[s.pos : s.pos+n]
		if !ascii && !utf8.Valid(plain) {
			return nil, fmt.Errorf("the JSON string at byte %d is not valid UTF-8", s.pos)
		}
		s.pos += n
		closed := s.accept('"')
		if !escaped {
			if closed {
				return plain, nil
			}
			s.unescaped = s.unescaped[:0]
		}
		if s.unescaped = append(s.unescaped, plain...); closed {
			return s.unescaped, nil
		}
		if !s.accept('\\') {
			return nil, s.expected("a closing quote")
		}
		r, err := s.escape()
		if err != nil {
			return nil, err
		}
		s.unescaped = utf8.AppendRune(s.unescaped, r)
	}
}

func (s *scanner) escape() (rune, error) {
	for i := range len(escapeLetters) {
		if s.accept(escapeLetters[i]) {
			return rune(escapedBytes[i]), nil
		}
	}
	r, ok := s.codeUnit()
	if !ok {
		return 0, s.expected("an escape")
	}
	if utf16.IsSurrogate(r) {
		var low rune
		if s.accept('\\') {
			low, _ = s.codeUnit()
		}
		if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
			return 0, s.expected("a whole surrogate pair")
		}
	}
	return r, nil
}

func (s *scanner) codeUnit() (rune, bool) {
	if !s.accept('u') || s.pos+4 > len(s.in) {
		return 0, false
	}
	n, err := strconv.ParseUint(string(s.in[s.pos:s.pos+4]), 16, 16)
	s.pos += 4
	return rune(n), err == nil
}
