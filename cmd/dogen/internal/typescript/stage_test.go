package typescript_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// pages is the origin of the test's pages.
const pages = "http://127.0.0.1:*"

// A fault is what happens to one request.
type fault string

const (
	none        fault = ""
	loseRequest fault = "lose the request"
	loseReply   fault = "lose the reply"
	crash       fault = "lose the reply, and restart with an empty ledger"
	cutReply    fault = "cut the reply short"
	silence     fault = "run, and never answer"
	badGateway  fault = "run, and answer 502 as a proxy"
	proxyBusy   fault = "answer 503 as a proxy, with a Retry-After of an hour"
	proxyPage   fault = "answer 200 as a proxy"
	redirect    fault = "redirect as a proxy"
	garbled     fault = "run, and garble the reply"
	newCode     fault = "answer with a code of a later release"
	overloaded  fault = "answer overloaded"
	missing     fault = "answer unimplemented"
	running     fault = "answer in_progress"
	forbid      fault = "the guard refuses"
	tryAgain    fault = "the method asks for a retry"
	tryLater    fault = "the method asks for a retry in an hour"
	decline     fault = "the method returns declared errors"
	fail        fault = "the method returns another error"
	unsure      fault = "the method's own outcome is unknown"
	panics      fault = "the method panics"
)

// A stage is a real server behind a link that plays a script's faults.
type stage struct {
	url    string
	script script

	mu       sync.Mutex
	mux      *http.ServeMux
	fault    fault // of the request at hand
	sends    []string
	seen     []string // random keys and stamps, which a send shows by number
	effects  int      // runs that neither failed nor asked for a retry
	received int
}

func newStage(t *testing.T, sc script) *stage {
	s := &stage{script: sc}
	if s.restart(); sc.down {
		s.url = "http://" + testserver.FreeAddr(t)
		return s
	}
	server := httptest.NewUnstartedServer(s)
	server.Config.SetKeepAlivesEnabled(sc.keepAlive)
	server.Start()
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

// tick lets the clock of JavaScript, which counts milliseconds, move on.
func tick() { time.Sleep(2 * time.Millisecond) }

// oldLedger serves the scripts with a wrong clock. A corrected stamp may be early by a
// round trip, and a ledger that is younger than that would find it stale.
var oldLedger = ledger.NewMemory()

func (s *stage) restart() {
	store, mux := ledger.NewMemory(), http.NewServeMux()
	if s.script.serverAhead != 0 {
		store = oldLedger
	}
	opts := []do.ServerOption{do.AllowOrigins(pages), do.WithLogger(slog.New(slog.DiscardHandler)), do.WithSettleGuard(func(context.Context, do.Request) error {
		if s.fault == forbid {
			return probe.ErrDeclined
		}
		return nil
	})}
	for _, d := range []*do.Dispatcher{
		probe.NewProbeDispatcher(&probe.Impl{Do: s.method}, store, opts...),
		probe.NewCounterObjects(func(context.Context, string) (probe.Counter, error) { return &probe.Count{}, nil }, store, opts...),
	} {
		mux.Handle(d.Path(), d)
	}
	s.mux = mux
	tick()
}

func (s *stage) method(_ context.Context, n int) (int, error) {
	switch s.fault {
	case tryAgain:
		return 0, do.TryAgain(probe.ErrDeclined, 0)
	case tryLater:
		return 0, do.TryAgain(nil, time.Hour)
	case decline:
		return 0, &probe.LimitError{Limit: 1<<53 + 1, Err: probe.ErrDeclined}
	case fail:
		return 0, errors.New("broken")
	case unsure:
		return 0, fmt.Errorf("the bank: %w", do.ErrOutcomeUnknown)
	case panics:
		panic("as asked")
	}
	s.effects++
	return n, nil
}

func (s *stage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a short one shows in the sends
	r.Body = io.NopCloser(bytes.NewReader(body))
	f, reply := s.play(r, body)
	maps.Copy(w.Header(), reply.Header())
	answer := func(p *wire.Problem) {
		w.Header().Set(wire.HeaderMarker, "1")
		reply.Code, reply.Body = p.Status, bytes.NewBuffer(p.Encode())
	}
	switch f {
	case loseRequest, loseReply, crash:
		panic(http.ErrAbortHandler)
	case silence:
		<-r.Context().Done()
		return
	case cutReply:
		w.Header().Set("Content-Length", "1000")
	case badGateway:
		w.Header().Del(wire.HeaderMarker)
		reply.Code = http.StatusBadGateway
	case proxyBusy:
		w.Header().Set("Retry-After", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
		reply.Code = http.StatusServiceUnavailable
	case redirect:
		w.Header().Set("Location", r.URL.Path)
		reply.Code = http.StatusTemporaryRedirect
	case garbled:
		reply.Body = bytes.NewBufferString(`{"result":1.5}`)
	case newCode:
		answer(&wire.Problem{Status: http.StatusTeapot, Code: "later"})
	case overloaded:
		answer(wire.NewProblem(wire.Overloaded, "full"))
	case missing:
		answer(wire.NewProblem(wire.Unimplemented, "older"))
	case running:
		answer(wire.NewProblem(wire.InProgress, "running"))
	}
	w.WriteHeader(reply.Code)
	_, _ = w.Write(reply.Body.Bytes()) // the caller may have gone
}

// play notes a request, and passes it on to the server unless its fault says otherwise.
func (s *stage) play(r *http.Request, body []byte) (fault, *httptest.ResponseRecorder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer tick()
	reply := httptest.NewRecorder()
	if s.fault = none; r.Method == http.MethodPost {
		if s.received < len(s.script.faults) {
			s.fault = s.script.faults[s.received]
		}
		s.received++
		s.sends = append(s.sends, s.describe(r, body))
	}
	if slices.Contains([]fault{loseRequest, proxyBusy, proxyPage, redirect, newCode, overloaded, missing, running}, s.fault) {
		reply.Header().Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
		reply.Header().Set("Access-Control-Expose-Headers", "*")
		return s.fault, reply
	}
	ahead := s.script.serverAhead.Microseconds()
	if stamp, err := strconv.ParseInt(r.Header.Get(wire.HeaderStamp), 10, 64); err == nil {
		r.Header.Set(wire.HeaderStamp, strconv.FormatInt(stamp-ahead, 10))
	}
	s.mux.ServeHTTP(reply, r)
	reply.Header().Del("Content-Length")
	if p, err := wire.DecodeProblem(reply.Body.Bytes()); err == nil && p.Now != 0 {
		p.Now += ahead
		reply.Body = bytes.NewBuffer(p.Encode())
	}
	if s.fault == crash {
		tick()
		s.restart()
	}
	return s.fault, reply
}

// describe returns a request as a line in which two stubs can agree.
func (s *stage) describe(r *http.Request, body []byte) string {
	number := func(value string) string {
		if !slices.Contains(s.seen, value) {
			s.seen = append(s.seen, value)
		}
		return "#" + strconv.Itoa(slices.Index(s.seen, value))
	}
	var settle wire.SettleRequest
	if json.Unmarshal(body, &settle) == nil && settle.Ticket != "" {
		t, err := wire.ParseTicket(settle.Ticket)
		if !t.Chosen {
			t.Key = number(wire.FormatKey(t.Key))
		}
		body = fmt.Append(nil, "ticket ", err, []any{t.Service, t.Method, t.Object, t.Key, t.Redo, number(strconv.FormatInt(t.Stamp.UnixMicro(), 10))})
	}
	line := r.URL.Path + " " + string(body)
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		value := r.Header.Get(name)
		switch {
		case name == wire.HeaderStamp, name == wire.HeaderKey && r.Header[wire.HeaderChosen] == nil:
			value = number(value)
		case name == wire.HeaderAge:
			value = "some"
		case name != wire.HeaderKey && name != "Content-Type" && name != "Authorization" && !strings.HasPrefix(name, "Do-"):
			continue
		}
		line += " " + name + "=" + value
	}
	return line
}

// record returns the sends and the number of effects.
func (s *stage) record() (string, int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.sends, "\n"), s.effects
}
