package replicatest

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dogen/dogen/runtime/do"
)

func TestAHundredCopiesAtOnce(t *testing.T) {
	forEach(t, func(p *pair) {
		_, release := p.hold()
		p.start()
		var pending []<-chan answer
		for i := range 100 {
			pending = append(pending, p.begin(p.Context(), i%2))
		}
		for range pending {
			<-p.requests // every copy arrives before the method returns
		}
		release()
		var answers []answer
		for _, a := range pending {
			answers = append(answers, <-a)
		}
		winner := slices.Index(answers, answer{run: 1})
		if winner < 0 {
			p.Fatalf("no copy succeeded; the first got %v", answers[0])
		}
		for _, a := range slices.Delete(answers, winner, winner+1) {
			p.wantReplay(a, 1)
		}
		p.wantRuns(1)
	})
}

func TestAMethodThatOutlastsItsLease(t *testing.T) {
	const lease = 3 * time.Second // a loaded machine must still renew it in time
	forEach(t, func(p *pair) {
		entered, release := p.hold()
		p.start(do.Lease(lease))
		first := p.begin(p.Context(), 0)
		<-entered
		time.Sleep(lease)
		second := p.begin(p.Context(), 1)
		<-p.requests
		<-p.requests // the second has arrived, after the first lease would have ended
		time.Sleep(lease / 2)
		release()
		p.want(<-first, 1)
		p.wantReplay(<-second, 1)
		p.wantRuns(1)
	})
}

func TestTheCallerLeavesAfterTheEffect(t *testing.T) {
	forEach(t, func(p *pair) {
		entered, release := p.hold()
		p.start()
		ctx, leave := context.WithCancel(p.Context())
		first := p.begin(ctx, 0)
		<-entered
		leave()
		if a := <-first; !errors.Is(a.err, do.ErrOutcomeUnknown) {
			p.Errorf("got %v, want ErrOutcomeUnknown", a)
		}
		<-(<-p.requests).Done() // the server has seen the connection close
		release()
		p.wantReplay(p.call(p.Context(), 1), 1)
		p.wantRuns(1)
	})
}

func TestTwoCallersWithOneKey(t *testing.T) {
	as := func(name string) do.HTTPOption {
		return do.WithHeaders(func(_ context.Context, h http.Header) error { h.Set("User", name); return nil })
	}
	forEach(t, func(p *pair) {
		p.start(do.WithCaller(func(_ context.Context, h http.Header) (string, error) { return h.Get("User"), nil }))
		p.want(p.call(p.Context(), 0, as("ann")), 1)
		p.want(p.call(p.Context(), 1, as("bob")), 2)
		p.wantReplay(p.call(p.Context(), 1, as("ann")), 1)
		p.wantReplay(p.call(p.Context(), 0, as("bob")), 2)
		p.wantRuns(2)
	})
}

func TestRequestsWithNoKey(t *testing.T) {
	forEach(t, func(p *pair) {
		p.start()
		for _, url := range p.urls {
			response, err := http.Post(url+"/replicatest.Service/"+p.method.name, "application/json", strings.NewReader("{}"))
			p.check(err)
			p.check(response.Body.Close())
			if response.StatusCode != http.StatusBadRequest {
				p.Errorf("got %s, want 400", response.Status)
			}
		}
		status, err := p.stores[0].Status(p.Context())
		if p.check(err); !status.Oldest.IsZero() {
			p.Errorf("the ledger has the records %v, want none", status.Counts)
		}
		p.wantRuns(0)
	})
}

func TestAFailureAfterTheEffect(t *testing.T) {
	for name, fail := range map[string]func() error{
		"declared error": func() error { return ErrDeclined },
		"other error":    func() error { return errors.New("broken") },
		"panic":          func() error { panic("broken") },
	} {
		t.Run(name, func(t *testing.T) {
			forEach(t, func(p *pair) {
				p.then = fail
				p.start()
				first, second := p.call(p.Context(), 0), p.call(p.Context(), 1)
				switch {
				case first.err == nil || second.err == nil || errors.Is(first.err, do.ErrNotRun):
					p.Fatalf("got %v and %v, want the method's failure", first, second)
				case p.method.name == "Unmarked":
					p.wantReplay(second, 1)
				case first.err.Error() != second.err.Error():
					p.Errorf("the failures differ: %v, and %v", first.err, second.err)
				}
				if p.method.name == "Transactional" && name != "declared error" {
					p.wantRuns(2) // each was rolled back, with its key
				} else {
					p.wantRuns(1)
				}
			})
		})
	}
}
