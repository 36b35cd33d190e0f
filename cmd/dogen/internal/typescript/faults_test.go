package typescript_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/runtime/do"
)

// A script is a series of steps by a stub, and what happens to each request that they send.
// The exported fields go to testdata/drivers/faults.ts.
type script struct {
	// Steps are methods of package probe, or "settle" or "redo" for the last method and
	// ticket. Once+1 has another argument, and Once+0 a zero one.
	Steps            string
	Key              *string
	AttemptTimeoutMs int
	Budget           int
	NoToken, Aborted bool

	faults      []fault
	down        bool
	keepAlive   bool
	serverAhead time.Duration

	want      string // the class of each step
	elsewhere string // if that differs where fetch may send twice
	effects   int
}

func always(f fault) []fault { return slices.Repeat([]fault{f}, 20) }

var scripts = map[string]script{
	"no fault":                      {Steps: "Once Again Stored Both Keyed Bump Once+0", want: "ok ok ok ok ok ok ok", effects: 6},
	"lost request":                  {Steps: "Once", faults: []fault{loseRequest}, want: "ok", effects: 1},
	"lost reply":                    {Steps: "Once", faults: []fault{loseReply}, want: "unknown", effects: 1},
	"lost reply, stored":            {Steps: "Stored", faults: []fault{loseReply, cutReply}, want: "ok", effects: 1},
	"lost reply, retryable":         {Steps: "Again", faults: []fault{loseReply}, want: "ok", effects: 2},
	"lost reply, keyed":             {Steps: "Keyed Keyed", faults: []fault{loseReply}, want: "ok ok", effects: 1},
	"lost reply, object":            {Steps: "Bump Bump", faults: []fault{loseReply}, want: "ok ok"},
	"every request lost":            {Steps: "Once Again", faults: always(loseRequest), want: "unknown unknown"},
	"refused connection":            {Steps: "Once", down: true, want: "not-run", elsewhere: "unknown"},
	"silence":                       {Steps: "Stored", AttemptTimeoutMs: 3000, faults: []fault{silence}, want: "ok", effects: 1},
	"bad gateway":                   {Steps: "Stored", faults: []fault{badGateway}, want: "ok", effects: 1},
	"proxy's Retry-After":           {Steps: "Once", faults: []fault{proxyBusy}, want: "unknown"},
	"proxy's page":                  {Steps: "Once", faults: []fault{proxyPage}, want: "unknown"},
	"redirect":                      {Steps: "Once", faults: []fault{redirect}, want: "unknown"},
	"garbled":                       {Steps: "Stored settle", faults: []fault{garbled}, want: "unknown ok", effects: 1},
	"unknown code":                  {Steps: "Once", faults: []fault{newCode}, want: "unknown"},
	"overloaded":                    {Steps: "Once", faults: []fault{overloaded}, want: "not-run", elsewhere: "unknown"},
	"deploy":                        {Steps: "Once", faults: []fault{missing, missing}, want: "ok", effects: 1},
	"forbidden":                     {Steps: "Once", faults: []fault{forbid}, want: "not-run", elsewhere: "unknown"},
	"doubt lasts":                   {Steps: "Once", faults: []fault{loseReply, missing, forbid}, want: "unknown", effects: 1},
	"in progress":                   {Steps: "Once", faults: []fault{running}, want: "ok", effects: 1},
	"try again":                     {Steps: "Once", faults: []fault{tryAgain}, want: "ok", effects: 1},
	"try again for ever":            {Steps: "Once", faults: always(tryAgain), want: "not-run", elsewhere: "unknown"},
	"Retry-After beyond the window": {Steps: "Once", faults: []fault{tryLater}, want: "not-run", elsewhere: "unknown"},
	"budget":                        {Steps: "Once Once", Budget: 2, faults: always(missing), want: "not-run not-run", elsewhere: "unknown unknown"},
	"budget repaid":                 {Steps: "Once Once", Budget: 1, faults: []fault{missing, none, missing}, want: "ok ok", effects: 2},
	"declared error":                {Steps: "Once", faults: []fault{decline}, want: "error"},
	"other error":                   {Steps: "Once", faults: []fault{fail}, want: "error"},
	"method in doubt":               {Steps: "Once", faults: []fault{unsure}, want: "unknown"},
	"panic":                         {Steps: "Once", faults: []fault{panics}, want: "unknown"},
	"chosen key":                    {Steps: "Stored Stored Stored+1", Key: new(`a "b" \c`), want: "ok ok not-run", effects: 1},
	"key beyond ASCII":              {Steps: "Once Once settle", Key: new("café 100% \"😀\"\n(*)"), want: "ok unknown unknown", effects: 1},
	"empty key":                     {Steps: "Once", Key: new(""), want: "not-run"},
	"long key":                      {Steps: "Once", Key: new(strings.Repeat("é", 128)), want: "not-run"},
	"empty key in the arguments":    {Steps: "Keyed+0", want: "not-run"},
	"hook fails":                    {Steps: "Once", NoToken: true, want: "not-run"},
	"aborted":                       {Steps: "Once", Aborted: true, want: "not-run"},
	"slow clock":                    {Steps: "Once Once", serverAhead: time.Hour, want: "ok ok", effects: 2},
	"fast clock":                    {Steps: "Once Once", serverAhead: -time.Hour, want: "ok ok", effects: 2},
	"wrong clock in doubt":          {Steps: "Once Once", serverAhead: time.Hour, faults: []fault{loseRequest}, want: "unknown ok", effects: 1},
	"restart":                       {Steps: "Stored settle", faults: []fault{crash}, want: "unknown unknown", effects: 1},
	resend:                          {Steps: "Stored", keepAlive: true, faults: []fault{crash}, want: "unknown", effects: 1},
	"settled as run":                {Steps: "Stored settle", faults: []fault{loseReply, overloaded, running, loseReply}, want: "unknown ok", effects: 1},
	"settle refused":                {Steps: "Once settle", faults: []fault{proxyPage, forbid}, want: "unknown unknown"},
	"fenced":                        {Steps: "Once settle Once", Key: new("k"), faults: []fault{proxyPage}, want: "unknown not-run not-run"},
	"redo":                          {Steps: "Stored settle redo redo settle", faults: []fault{proxyPage}, want: "unknown not-run ok ok ok", effects: 1},
	"redo lost":                     {Steps: "Keyed settle redo settle redo", faults: []fault{proxyPage, none, proxyPage}, want: "unknown not-run unknown not-run ok", effects: 1},
	"redo refused":                  {Steps: "Stored redo settle", faults: []fault{garbled, forbid}, want: "unknown unknown ok", effects: 1},
	"redo of an object":             {Steps: "Bump settle redo", faults: []fault{proxyPage}, want: "unknown not-run ok"},
}

// In this script Chromium itself sends the request again. The refusal of that copy must
// not pass for "not run", or lead to a fresh stamp.
const resend = "restart behind a reused connection"

// testFaults plays each script with the Go stub and with the TypeScript client, each on a stage
// of its own. In Node the two must agree in every send, and in every detail of each ending.
func testFaults(t *testing.T, h host, run runner) {
	for name, sc := range scripts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stage := newStage(t, sc)
			var endings []string
			run(t, "faults", []any{stage.url, sc}, &endings)
			sends, effects := stage.record()
			var classes []string
			for _, ending := range endings {
				classes = append(classes, strings.Fields(ending)[0])
			}
			want := sc.want
			if !h.sendsOnce {
				want = cmp.Or(sc.elsewhere, sc.want)
			}
			if strings.Join(classes, " ") != want || effects != sc.effects {
				t.Errorf("ended %q with %d effects, want %s with %d; sent:\n%s", endings, effects, want, sc.effects, sends)
			}
			if lines := strings.Split(sends, "\n"); h.name == "chromium" && name == resend && (len(lines) < 2 || lines[0] != lines[1]) {
				t.Errorf("Chromium no longer sends a copy by itself, so this script shows nothing:\n%s", sends)
			}
			if !h.sendsOnce {
				return
			}
			stage = newStage(t, sc)
			goEndings := sc.playInGo(t, stage.url)
			if goSends, goEffects := stage.record(); goSends != sends || goEffects != effects || !slices.Equal(goEndings, endings) {
				t.Errorf("Go ended %q, and sent:\n%s\nTypeScript ended %q, and sent:\n%s", goEndings, goSends, endings, sends)
			}
		})
	}
}

func testAHooksOtherRequestIsNoProof(t *testing.T, run runner) {
	stage := newStage(t, script{})
	var endings []string
	run(t, "reported", []string{stage.url, newStage(t, script{down: true}).url}, &endings)
	if _, effects := stage.record(); effects != 2 || strings.Join(endings, " ") != "unknown unknown not-run" {
		t.Errorf("ended %q with %d effects, want unknown twice with 2, and then not-run", endings, effects)
	}
}

func (sc script) playInGo(t *testing.T, url string) (endings []string) {
	transport := do.HTTP(url, do.RetryBudget(cmp.Or(sc.Budget, 200), time.Hour), do.WithHeaders(func(_ context.Context, h http.Header) error {
		if h.Set("Authorization", "Bearer token"); sc.NoToken {
			return errors.New("no token")
		}
		return nil
	}))
	defer transport.Close()
	opts := []do.ClientOption{do.Backoff(time.Millisecond, 2*time.Millisecond), do.Timeout(time.Minute)}
	if sc.AttemptTimeoutMs > 0 {
		opts = append(opts, do.AttemptTimeout(time.Duration(sc.AttemptTimeoutMs)*time.Millisecond))
	}
	client, settler := probe.NewProbeClient(transport, opts...), probe.NewProbeSettler(transport, opts...)
	calls := map[string]func(context.Context, int) (int, error){
		"Once": client.Once, "Again": client.Again, "Stored": client.Stored, "Both": client.Both,
		"Keyed": func(ctx context.Context, n int) (int, error) {
			return client.Keyed(ctx, &probe.Order{ID: strings.Repeat("o", n), N: n})
		},
		"Bump": func(ctx context.Context, _ int) (int, error) {
			return probe.NewCounterNamespace(transport, opts...).GetByName("Zoë / 1").Bump(ctx)
		},
	}
	settles := map[string]func(context.Context, do.Ticket) (int, error){
		"Once": settler.Once, "Stored": settler.Stored, "Keyed": settler.Keyed, "Bump": probe.NewCounterSettler(transport, opts...).Bump,
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if sc.Aborted {
		cancel()
	}
	if sc.Key != nil {
		ctx = do.WithKey(ctx, *sc.Key)
	}
	var method string
	var ticket do.Ticket
	for step := range strings.FieldsSeq(sc.Steps) {
		var result int
		var err error
		switch name, n, _ := strings.Cut(step, "+"); name {
		case "settle":
			result, err = settles[method](ctx, ticket)
		case "redo":
			result, err = calls[method](do.Redo(ctx, ticket), 7)
		default:
			method = name
			result, err = calls[method](ctx, map[string]int{"": 7, "1": 1}[n])
		}
		ticket, endings = cmp.Or(do.TicketOf(err), ticket), append(endings, describeEnding(result, err))
	}
	return endings
}

// describeEnding does what its namesake in testdata/drivers/faults.ts does.
func describeEnding(result int, err error) string {
	if err == nil {
		return fmt.Sprint("ok ", result)
	}
	ending := "error " + err.Error()
	if errors.Is(err, do.ErrOutcomeUnknown) {
		ending = "unknown"
	} else if errors.Is(err, do.ErrNotRun) {
		ending = "not-run"
	}
	if e, ok := errors.AsType[*do.Error](err); ok {
		ending += fmt.Sprintf(" attempts=%d code=%s gaveUp=%s", e.Attempts, e.Code, e.GaveUp)
	}
	if do.TicketOf(err) != "" {
		ending += " ticket"
	}
	if errors.Is(err, probe.ErrDeclined) {
		ending += " declined"
	}
	if limit, ok := errors.AsType[*probe.LimitError](err); ok {
		ending += fmt.Sprintf(" limit=%d cause=%v", limit.Limit, limit.Err)
	}
	return ending
}
