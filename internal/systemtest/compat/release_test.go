package compat

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/dogen/dogen/internal/testkit/checkout"
	"github.com/dogen/dogen/internal/testkit/testserver"
)

func TestMain(m *testing.M) { os.Exit(testserver.Run(m).Run()) }

// A methodKind is a method or a route of testdata/peer.
type methodKind struct {
	name       string
	onReplay   replayRule
	middleware bool // it is a plain handler, which no socket reaches
}

// A replayRule says what a server does with a key that it has seen.
type replayRule int

const (
	rejects replayRule = iota
	returnsFirstOutcome
	runsAgain
)

var methodKinds = []methodKind{
	{name: "Unmarked", onReplay: rejects},
	{name: "Retryable", onReplay: runsAgain},
	{name: "Stored", onReplay: returnsFirstOutcome},
	{name: "RetryableStored", onReplay: returnsFirstOutcome},
	{name: "Keyed", onReplay: returnsFirstOutcome},
	{name: "Transactional", onReplay: returnsFirstOutcome},
	{name: "Object", onReplay: returnsFirstOutcome},
	{name: "Middleware", onReplay: rejects, middleware: true},
	{name: "MiddlewareStored", onReplay: returnsFirstOutcome, middleware: true},
}

// awkwardInput has what an encoder or a fingerprint might treat differently.
const awkwardInput = `<a & "b"> é`

// releaseCases run for every kind of method, on every route of TestAgainstTheRelease.
var releaseCases = map[string]func(*trial){
	"a repeated call": func(tr *trial) {
		tr.wantCall(awkwardInput, "run 1 of "+awkwardInput)
		tr.failOver()
		tr.wantReplay(awkwardInput, "run 1 of "+awkwardInput, "run 2 of "+awkwardInput)
	},
	"a declared error": func(tr *trial) {
		tr.wantCall(declinedInput, "ErrDeclined")
		tr.failOver()
		tr.wantReplay(declinedInput, "ErrDeclined", "ErrDeclined")
	},
	"a lost reply": func(tr *trial) {
		if tr.kind.name != "Keyed" {
			tr.key = ""
		}
		tr.onFirstRun(tr.failOver)
		tr.wantReplay("tea", "run 1 of tea", "run 2 of tea")
	},
	"a key reused with other input": func(tr *trial) {
		tr.wantCall("tea", "run 1 of tea")
		tr.failOver()
		if tr.kind.onReplay == runsAgain {
			tr.wantCall("jam", "run 2 of jam")
			return
		}
		tr.wantCall("jam", "ErrKeyReused")
		tr.wantRuns(1)
	},
}

// wantReplay makes a call that ends in a replay, and checks it by the method's rule.
func (tr *trial) wantReplay(input, firstOutcome, secondOutcome string) {
	tr.Helper()
	switch tr.kind.onReplay {
	case rejects:
		tr.wantCall(input, "ErrReplayed")
		tr.wantRuns(1)
	case returnsFirstOutcome:
		tr.wantCall(input, firstOutcome)
		tr.wantRuns(1)
	case runsAgain:
		tr.wantCall(input, secondOutcome)
		tr.wantRuns(2)
	}
}

// TestAgainstTheRelease mixes processes of the release with processes of today's
// code, as a rolling upgrade does, and a rollback.
func TestAgainstTheRelease(t *testing.T) {
	released := buildPeer(t, extractRelease(t))
	today := buildPeer(t, checkout.Root(t))
	checkout.Files(t) // so that go test runs this again when any file has changed

	newSQLite := func(t *testing.T) string { return filepath.Join(t.TempDir(), "ledger.db") }
	newPostgres := func(t *testing.T) string { return testserver.SharedPostgres(t).NewDatabase(t) }

	for _, transport := range []string{"http", "socket"} {
		t.Run("released stub/"+transport, func(t *testing.T) {
			d := deploy(t, released, today, newSQLite(t), true)
			d.runCases(t, route{client: d.released, transport: transport, first: d.today, second: d.today})
		})
		t.Run("released server/"+transport, func(t *testing.T) {
			d := deploy(t, released, today, newSQLite(t), true)
			d.runCases(t, route{client: d.today, transport: transport, first: d.released, second: d.released})
		})
	}
	for store, newLedger := range map[string]func(*testing.T) string{"sqlite": newSQLite, "postgres": newPostgres} {
		t.Run("upgrade/"+store, func(t *testing.T) {
			source := newLedger(t)
			d := deploy(t, released, today, source, true)
			d.runCases(t, route{client: d.released, transport: "http", first: d.released, second: d.today})
			d.runPayloads(t, route{first: d.released, second: d.today})
			d.runFenceCases(t, source)
		})
		t.Run("rollback/"+store, func(t *testing.T) {
			d := deploy(t, released, today, newLedger(t), false)
			d.runCases(t, route{client: d.today, transport: "http", first: d.today, second: d.released})
			d.runPayloads(t, route{first: d.today, second: d.released})
		})
	}
}

func (d *deployment) runCases(t *testing.T, r route) {
	for _, kind := range methodKinds {
		if kind.middleware && r.transport != "http" {
			continue
		}
		for name, run := range releaseCases {
			t.Run(kind.name+"/"+name, func(t *testing.T) { run(d.newTrial(t, r, kind)) })
		}
	}
}
