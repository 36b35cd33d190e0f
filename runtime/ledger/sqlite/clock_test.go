package sqlite_test

import (
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
)

func TestTheFirstCallOnAFakeClockIsNotStale(t *testing.T) {
	path := tempPath(t)
	fakeclock.Test(t, func(t *testing.T) {
		l, err := sqlite.Open(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		if r, err := l.Claim(t.Context(), ledger.Claim{Owner: 1, Stamp: time.Now()}); r.State != ledger.Yours || err != nil {
			t.Errorf("got %v, %v", r.State, err)
		}
	})
}
