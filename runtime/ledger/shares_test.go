package ledger_test

import (
	"encoding/binary"
	"errors"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/runtime/ledger"
)

// A crowd makes calls with new keys against a ledger of 1 MiB.
type crowd struct {
	*testing.T
	store *ledger.Memory
	calls uint64
}

func withCrowd(t *testing.T, name string, test func(*crowd)) {
	t.Run(name, func(t *testing.T) {
		fakeclock.Test(t, func(t *testing.T) { test(&crowd{T: t, store: ledger.NewMemory(ledger.MaxBytes(1 << 20))}) })
	})
}

// call reports whether the key was claimed, and whether an outcome of that size was stored.
func (c *crowd) call(caller byte, chosen bool, size int) (claimed, stored bool) {
	time.Sleep(time.Millisecond)
	claim := ledger.Claim{Owner: 1, Chosen: chosen, Caller: ledger.Digest{caller}, Lease: time.Millisecond}
	c.calls++
	binary.BigEndian.PutUint64(claim.ID[:], c.calls)
	_, err := c.store.Claim(c.Context(), claim)
	if claimed = err == nil; claimed {
		err = c.store.Finish(c.Context(), claim, make([]byte, size))
	}
	if err != nil && !errors.Is(err, ledger.ErrFull) {
		c.Fatal(err)
	}
	return claimed, err == nil
}

// exhaust calls until the caller is refused, and returns how many outcomes were stored.
func (c *crowd) exhaust(caller byte, size int) (outcomes int) {
	for {
		claimed, stored := c.call(caller, true, size)
		if !claimed {
			return outcomes
		}
		if stored {
			outcomes++
		}
	}
}

func TestSharesOfMemory(t *testing.T) {
	withCrowd(t, "large outcomes leave room even for the same caller", func(c *crowd) {
		for range 250 {
			c.call(0, true, 8<<10)
		}
		for _, chosen := range []bool{true, false} {
			if _, stored := c.call(0, chosen, 100); !stored {
				c.Errorf("chosen=%v: a small outcome was not stored", chosen)
			}
		}
	})
	withCrowd(t, "one caller leaves room for another", func(c *crowd) {
		c.exhaust(1, 100)
		_, second := c.call(2, true, 8<<10)
		_, third := c.call(3, true, 8<<10) // one of the two may have the first's account
		if !second && !third {
			c.Error("no other caller's outcome was stored")
		}
	})
	withCrowd(t, "any number of callers leave room for random keys", func(c *crowd) {
		for caller := range byte(100) {
			c.exhaust(caller, 0)
		}
		if _, stored := c.call(0, false, 8<<10); !stored {
			c.Error("a random key's outcome was not stored")
		}
	})
	withCrowd(t, "a share comes back whole as its keys expire", func(c *crowd) {
		first := c.exhaust(1, 8<<10)
		time.Sleep(25 * time.Hour)
		if second := c.exhaust(1, 8<<10); first < 50 || second != first {
			c.Errorf("stored %d outcomes, and a day later %d", first, second)
		}
	})
}
