package codec

import "bytes"

// A Budget bounds the memory that decoding takes. A short text can stand for a
// large value: {} is a whole struct.
type Budget interface {
	// Charge is called before about n more bytes are allocated. Decoding fails
	// with its error.
	Charge(n int) error
}

// chargeStep is how many bytes are gathered into one charge, so that most calls
// make none.
const chargeStep = 16 << 10

// A meter counts what decoding allocates, and charges it to a budget.
type meter struct {
	budget Budget // or nil
	owed   int
}

func (m *meter) spend(n int) error {
	if m.owed += n; m.owed < chargeStep {
		return nil
	}
	return m.pay()
}

func (m *meter) pay() error {
	n := m.owed
	if m.owed = 0; m.budget == nil {
		return nil
	}
	return m.budget.Charge(n)
}

// lengths counts the elements of arrays before they are read, so that a slice is
// allocated once. Counting an array also counts all those inside it, which keeps
// the work linear at any depth.
type lengths struct {
	counted []length // in the order of the text
	next    int      // the first of them that has not been asked for
	open    []int    // while counting, the open arrays as indexes of counted, and -1 for objects
}

type length struct {
	elements int
	objects  int // of the elements
}

// lengthAt returns the length of the array that begins at in[pos]. It must be asked
// about every array, in order. It is exact for valid JSON, and checks nothing.
func (l *lengths) lengthAt(in []byte, pos int) (length, error) {
	if isEmptyArray(in[pos:]) {
		return length{}, nil
	}
	if l.next == len(l.counted) {
		if err := l.count(in[pos:]); err != nil {
			return length{}, err
		}
	}
	l.next++
	return l.counted[l.next-1], nil
}

func isEmptyArray(in []byte) bool {
	return len(in) > 1 && (in[1] == ']' || in[1] <= ' ' && bytes.HasPrefix(bytes.TrimLeft(in[1:], " \n\r\t"), []byte("]")))
}

var structural = [256]bool{'"': true, ',': true, '[': true, ']': true, '{': true, '}': true}

func (l *lengths) count(in []byte) error {
	l.counted, l.next, l.open = l.counted[:0], 0, l.open[:0]
	inner := -1
	for i := 0; i < len(in); i++ {
		if !structural[in[i]] {
			continue
		}
		switch c := in[i]; c {
		case '"':
			i += 1 + quotedLength(in[i+1:])
		case ',':
			if inner >= 0 {
				l.counted[inner].elements++
			}
		case '{', '[':
			if c == '{' && inner >= 0 {
				l.counted[inner].objects++
			}
			if l.open = append(l.open, inner); len(l.open) > MaxDepth {
				return errTooDeep
			}
			if inner = -1; c == '[' && !isEmptyArray(in[i:]) {
				inner, l.counted = len(l.counted), append(l.counted, length{elements: 1})
			}
		default:
			last := len(l.open) - 1
			if inner, l.open = l.open[last], l.open[:last]; last == 0 {
				return nil
			}
		}
	}
	return nil
}

// quotedLength returns how many bytes come before the quote that closes a string.
func quotedLength(in []byte) int {
	for i := 0; i < len(in); i += 2 { // past an escape
		n, _ := plainPrefix(in[i:])
		if i += n; i < len(in) && in[i] == '"' {
			return i
		}
	}
	return len(in)
}
