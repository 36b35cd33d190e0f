package failover_test

import (
	"context"
	"strings"
	"testing"

	"github.com/dogen/dogen/internal/shared/failover"
)

type database struct {
	failover.Server
	raises int
}

func (d *database) Identify(context.Context) (failover.Server, error) { return d.Server, nil }
func (d *database) Confirm(context.Context, *failover.Term) error     { return nil }

func (d *database) Adopt(_ context.Context, s failover.Server, raise bool) error {
	if d.Noted = s.Lineage; raise {
		d.raises++
	}
	return nil
}

func TestSignsOfALoss(t *testing.T) {
	for name, test := range map[string]struct {
		change   func(*failover.Server)
		lossless bool
		reason   string
	}{
		"a restart":            {change: func(*failover.Server) {}},
		"a promotion":          {change: func(s *failover.Server) { s.Lineage.Timeline++ }, reason: "timeline was 1, and is 2"},
		"a lossless promotion": {change: func(s *failover.Server) { s.Lineage.Timeline++ }, lossless: true},
		"a false declaration":  {change: func(s *failover.Server) { s.Lineage.Timeline++; s.Position-- }, lossless: true, reason: "went back from 7 to 6"},
		"another system":       {change: func(s *failover.Server) { s.Lineage.System = "b" }, lossless: true, reason: "was a, and is b"},
		"another table":        {change: func(s *failover.Server) { s.Lineage.Storage = "new" }, lossless: true, reason: "restored"},
		"a return to a primary that the ledger names": {change: func(s *failover.Server) { s.Lineage.Timeline++; s.Noted = s.Lineage }, reason: "timeline was 1, and is 2"},
	} {
		t.Run(name, func(t *testing.T) {
			d := &database{Server: failover.Server{Token: "old", Lineage: failover.Lineage{System: "a", Timeline: 1}, Position: 7}}
			var reason string
			g := failover.NewGuard(d, test.lossless, func(r string) { reason = r })
			commit := func() {
				if err := g.Run(t.Context(), func(term *failover.Term) error {
					if term.Token != d.Token {
						return failover.ErrMoved
					}
					term.Committed(d.Position)
					return nil
				}); err != nil {
					t.Fatal(err)
				}
			}
			commit()
			d.Token = "new"
			test.change(&d.Server)
			commit()
			if d.raises != min(len(test.reason), 1) || !strings.Contains(reason, test.reason) {
				t.Errorf("%d raises, because %q; want the reason %q", d.raises, reason, test.reason)
			}
		})
	}
}
