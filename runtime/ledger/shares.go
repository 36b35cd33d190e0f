package ledger

import (
	"fmt"
	"hash/maphash"
)

// shares divides the room for chosen keys among callers. Those records cannot be
// dropped early, so whoever took all the room would keep it for a day.
//
// A caller may hold only a multiple of the room that it leaves free. So it never takes
// the last of it, and no room is set aside for callers that never come. With 120 MiB:
//
//	caller  stores                   until it holds  which leaves
//	A       large outcomes           60 MiB          60 MiB
//	A       small outcomes           90 MiB          30 MiB
//	A       keys without an outcome  105 MiB         15 MiB
//	B       large outcomes           7.5 MiB         7.5 MiB
type shares struct {
	seed maphash.Seed
	free int
	held map[account]int
}

// An account stands for a caller. It is short enough to fit a record's padding, at the
// price that one pair of callers in 65,536 has one share between them.
type account uint16

// The multiples. Outcomes stop before keys do: a call whose outcome is not stored still
// runs, and only its replay goes without the result.
const (
	largeOutcomeMultiple = 1
	smallOutcomeMultiple = 3
	recordMultiple       = 7

	smallOutcome = 4 << 10
)

// newShares leaves a sixteenth of the ledger to random keys, however many callers come.
func newShares(maxBytes int) shares {
	return shares{seed: maphash.MakeSeed(), free: maxBytes - maxBytes/16, held: map[account]int{}}
}

func (s *shares) accountOf(caller Digest) account { return account(maphash.Comparable(s.seed, caller)) }

var errShareUsed = fmt.Errorf("%w: a caller's chosen keys have used up its share; raise ledger.MaxBytes", ErrFull)

// allows reports whether an account may take n more bytes.
func (s *shares) allows(a account, n, multiple int) bool {
	return (s.held[a]+n+multiple-1)/multiple <= s.free-n
}

// add counts n bytes against an account, or gives them back if n is negative.
func (s *shares) add(a account, n int) {
	s.free -= n
	if s.held[a] += n; s.held[a] == 0 {
		delete(s.held, a)
	}
}

func outcomeMultiple(outcome []byte) int {
	if len(outcome) > smallOutcome {
		return largeOutcomeMultiple
	}
	return smallOutcomeMultiple
}
