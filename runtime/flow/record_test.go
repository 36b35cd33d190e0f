package flow

import "testing"

// Runs that are asleep today wake under a later release, which must give their
// calls the same keys and ids. These values never change.
func TestGoldenDerivations(t *testing.T) {
	const seed, key = "AAAABBBBCCCCDDDDEEEEFFFFGG", "2097f0af813466b827651c3e113ce8fb"
	for i, c := range [][2]string{
		{stepKey(seed, "1"), key},
		{stepKey(seed, "4.2.1"), "58a5200e3c4248a093229c7219263251"},
		{innerKey(key, "POST /pay", 2), "7cc4174ca140da5cdf1c376c384c85b2"},
		{innerKey(key, methodTarget("cart.Cart", "ada", "Add"), 1), "cfb3b463ced1188a66711f44fda8c454"},
		{idBefore(key, 1), "cf8275f1-861f-49d8-a6e4-bb4f3434350e"},
		{idWithin(key, 3), "2095b684-cd3e-465d-95d2-d5d23975e136"},
	} {
		if c[0] != c[1] {
			t.Errorf("vector %d is %s, want %s", i, c[0], c[1])
		}
	}
}
