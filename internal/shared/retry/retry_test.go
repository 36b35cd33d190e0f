package retry

import (
	"math"
	"testing"
	"testing/cryptotest"
	"time"

	"github.com/dogen/dogen/internal/shared/policy"
)

func TestBackoffIsFullJitterUnderTheCap(t *testing.T) {
	cryptotest.SetGlobalRandom(t, 1)
	for _, p := range []policy.Policy{policy.Default(), {Backoff: time.Hour, MaxBackoff: math.MaxInt64}} {
		var tenths [11]int
		for retry := range 1001 {
			pause := Jitter(p.Ceiling(retry))
			if pause < 0 || pause > p.MaxBackoff {
				t.Fatalf("retry %d: a pause of %v", retry, pause)
			}
			tenths[pause/(p.MaxBackoff/10)]++
		}
		for i, n := range tenths[:10] {
			if n < 60 || n > 160 {
				t.Errorf("%d of 1001 pauses fell in tenth %d of %v", n, i, p.MaxBackoff)
			}
		}
	}
}
