package compat

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/postgres"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
	"github.com/dogen/dogen/runtime/operator"
)

// runFenceCases checks what the release's stub and server do about settling, which
// they know nothing of. source is the ledger that both versions share.
func (d *deployment) runFenceCases(t *testing.T, source string) {
	store := openExisting(t, source)
	for _, kind := range methodKinds {
		if strings.HasPrefix(kind.name, "Retryable") {
			continue
		}
		newTrial := func(t *testing.T) *trial {
			return d.newTrial(t, route{client: d.released, transport: "http", first: d.released}, kind)
		}
		t.Run(kind.name+"/a settle is no call", func(t *testing.T) {
			tr := newTrial(t)
			if code := tr.settleAt(d.released); code != wire.Unimplemented && code != wire.BadRequest {
				t.Errorf("the released server answers a settle with %q", code)
			}
			tr.wantRuns(0)
		})
		t.Run(kind.name+"/a fence", func(t *testing.T) {
			tr := newTrial(t)
			if code := tr.settleAt(d.today); code != wire.NotRun {
				t.Fatalf("the settle got %q", code)
			}
			tr.wantCall("tea", "ErrKeyReused")
			tr.wantRuns(0)

			atToday := d.newTrial(t, route{client: d.released, transport: "http", first: d.today}, kind)
			atToday.key = tr.key
			atToday.wantFenced("tea")
		})
		if kind.name == "Keyed" {
			continue // its fingerprint covers its key, so one call's cannot be lent to another
		}
		t.Run(kind.name+"/an operator's fence", func(t *testing.T) {
			tr := newTrial(t)
			tr.wantCall("tea", "run 1 of tea")
			first, err := store.Lookup(t.Context(), tr.recordID())
			must(t, err)
			tr.key, tr.runs = tr.key+" abandoned", 0
			_, err = store.Claim(t.Context(), ledger.Claim{ID: tr.recordID(), Fingerprint: first.Fingerprint, Chosen: true, Lease: time.Microsecond})
			must(t, err)
			must(t, operator.Resolve(t.Context(), store, operator.Call{ID: tr.recordID()}, operator.NotRun()))
			tr.wantFenced("tea")
		})
	}
}

func openExisting(t *testing.T, source string) ledger.Inspector {
	var store interface {
		ledger.Inspector
		io.Closer
	}
	var err error
	if strings.HasPrefix(source, "postgres://") {
		store, err = postgres.OpenExisting(t.Context(), source)
	} else {
		store, err = sqlite.OpenExisting(t.Context(), source)
	}
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

// name returns the name of the trial's call, as testdata/peer makes it.
func (tr *trial) name() operator.Name {
	switch {
	case tr.kind.middleware:
		return operator.Name{Service: operator.HTTPService, Method: http.MethodPost, Object: "/" + tr.kind.name, Key: tr.key}
	case tr.kind.name == "Object":
		return operator.Name{Service: "compat.Object", Method: "Stored", Object: "ann/é", Key: tr.key}
	}
	return operator.Name{Service: "compat.Service", Method: tr.kind.name, Key: tr.key}
}

func (tr *trial) recordID() ledger.Digest {
	n := tr.name()
	return wire.RecordID("", n.Service, n.Object, n.Method, n.Key)
}

// settleAt sends a server the settle of the trial's key, and returns the code of its answer.
func (tr *trial) settleAt(server string) string {
	n, ticket := tr.name(), do.NewTicket(tr.key, time.Now())
	request, err := do.NewSettleRequest(context.Background(), http.MethodPost, server+"/"+tr.kind.name, ticket)
	if !tr.kind.middleware {
		body, _ := json.Marshal(wire.SettleRequest{Ticket: string(ticket.ForObject(n.Object))})
		request, err = http.NewRequest(http.MethodPost, server+"/"+n.Service+"/"+n.Method+wire.SettleSuffix, strings.NewReader(string(body)))
	}
	must(tr.T, err)
	request.Header.Set("Content-Type", wire.TypeJSON)
	response, err := http.DefaultClient.Do(request)
	must(tr.T, err)
	defer response.Body.Close()
	return response.Header.Get(wire.HeaderCode)
}

// wantFenced checks that a call is refused with a code that is new to the released stub,
// which must not retry it.
func (tr *trial) wantFenced(input string) {
	tr.Helper()
	if got := tr.call(input); !strings.Contains(got, ": fenced: ") || strings.Contains(got, "attempts") {
		tr.Errorf("the call got %q, want one attempt that is fenced", got)
	}
	tr.wantRuns(0)
}
