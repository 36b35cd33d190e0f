package do_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/runtime/do"
)

// A text of 200 KB stands for 800 KB of integers.
func TestDecodedArgumentsCountAsBytesInFlight(t *testing.T) {
	sent := probe.Values{Nil: make([]int, 100_000)}
	echo := func(limit int) error {
		_, _, err := probe.NewProbeClient(do.InProcess(dispatch(new(probe.Impl), do.MaxInFlightBytes(limit)))).Echo(t.Context(), sent, 0)
		return err
	}
	if err := echo(1 << 20); err != nil {
		t.Errorf("within the limit: %v", err)
	}
	err := echo(300 << 10)
	if !errors.Is(err, do.ErrOverloaded) || !errors.Is(err, do.ErrNotRun) || !strings.Contains(err.Error(), "the decoded arguments would take more") {
		t.Errorf("over the limit: got %v", err)
	}
}
