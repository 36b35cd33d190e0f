package deploytest

import (
	"errors"
	"strings"
	"testing"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/stub"
)

type (
	oldLine struct{ Cents int }
	newLine struct {
		Cents    int
		Currency string `json:",omitzero"`
	}
	oldArgs struct {
		Lines map[string][]*oldLine `json:"lines"`
	}
	newArgs struct {
		Lines map[string][]*newLine `json:"lines"`
		Note  string                `json:"note"`
	}
)

func TestUnknownMembers(t *testing.T) {
	priced := func(currency string) *newArgs {
		return &newArgs{Lines: map[string][]*newLine{"tea": {{500, currency}}}}
	}
	for _, c := range []struct {
		name     string
		reject   bool
		args     *newArgs
		oldRuns  int64
		mentions string
	}{
		{"a new field is dropped by default", false, priced("JPY"), 1, ""},
		{"a new field that is zero passes", true, priced(""), 1, ""},
		{"a new field is refused", true, priced("JPY"), 0, "Currency"},
		{"a new parameter is refused", true, &newArgs{Note: "gift"}, 0, "note"},
	} {
		t.Run(c.name, func(t *testing.T) {
			m, l, older, newer := stub.Method{RejectUnknown: c.reject}, ledger.NewMemory(), new(counter), new(counter)
			old := serve[oldArgs](m, older, l)
			mixed := do.NewTransport(&rollout{servers: []*do.Dispatcher{old, serve[newArgs](m, newer, l)}, keepsAll: true})
			if _, err := pay(t.Context(), mixed, m, c.args); err != nil || older.runs.Load() != c.oldRuns || newer.runs.Load() != 1-c.oldRuns {
				t.Errorf("%d runs on the old server and %d on the new; error %v", older.runs.Load(), newer.runs.Load(), err)
			}
			if c.mentions == "" {
				return
			}
			_, err := pay(t.Context(), through(old), m, c.args)
			if failure, ok := errors.AsType[*do.Error](err); !ok || failure.InDoubt || failure.Code != "unimplemented" || !strings.Contains(err.Error(), c.mentions) {
				t.Errorf("with only old servers: got %v", err)
			}
		})
	}
}
