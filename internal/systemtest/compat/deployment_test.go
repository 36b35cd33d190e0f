package compat

import (
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
	"time"
)

// A deployment is a process of each version on one ledger. Their methods post
// to the test, so runs are counted outside the processes and their ledger.
type deployment struct {
	released, today string // the URLs of the processes

	mu      sync.Mutex
	current *trial
}

func deploy(t *testing.T, releasedProgram, todayProgram, ledger string, releasedFirst bool) *deployment {
	d := new(deployment)
	methods := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d.mu.Lock()
		current := d.current
		d.mu.Unlock()
		current.serveRun(w, r)
	}))
	t.Cleanup(methods.Close)
	if releasedFirst { // the first to start creates the tables
		d.released = startPeer(t, releasedProgram, ledger, methods.URL)
	}
	d.today = startPeer(t, todayProgram, ledger, methods.URL)
	if !releasedFirst {
		d.released = startPeer(t, releasedProgram, ledger, methods.URL)
	}
	return d
}

// A route says which process calls, how, and which processes answer.
type route struct {
	client    string
	transport string // "http" or "socket"
	first     string // serves until the trial calls failOver
	second    string
}

// A trial is one case for one kind of method. Its calls go through a proxy of
// its own. The trials of a deployment run one at a time.
type trial struct {
	*testing.T
	route
	kind  methodKind
	key   string // of every call; empty lets the stub choose
	proxy *httptest.Server

	mu             sync.Mutex
	server         string
	conns          []net.Conn
	runs           int
	duringFirstRun func()
}

func (d *deployment) newTrial(t *testing.T, r route, kind methodKind) *trial {
	tr := &trial{T: t, route: r, kind: kind, key: "order/" + rand.Text(), server: r.first}
	tr.proxy = httptest.NewUnstartedServer(&httputil.ReverseProxy{
		ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			tr.mu.Lock()
			defer tr.mu.Unlock()
			r.Out.URL.Scheme, r.Out.URL.Host = "http", tr.server[len("http://"):]
		},
	})
	tr.proxy.Config.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			tr.mu.Lock()
			defer tr.mu.Unlock()
			tr.conns = append(tr.conns, conn)
		}
	}
	tr.proxy.Start()
	t.Cleanup(tr.proxy.Close)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.current = tr
	return tr
}

// declinedInput makes a method return its declared error.
const declinedInput = "decline"

// serveRun is the body of every method. Its result is "run N of INPUT".
func (tr *trial) serveRun(w http.ResponseWriter, r *http.Request) {
	input, err := io.ReadAll(r.Body)
	if err != nil {
		tr.Error(err)
	}
	tr.mu.Lock()
	tr.runs++
	run, during := tr.runs, tr.duringFirstRun
	tr.mu.Unlock()
	if run == 1 && during != nil {
		during()
	}
	if string(input) == declinedInput {
		w.WriteHeader(http.StatusPaymentRequired)
	}
	_, _ = fmt.Fprintf(w, "run %d of %s", run, input) // a retryable method may have left
}

// onFirstRun has the method's first run call f before it returns.
func (tr *trial) onFirstRun(f func()) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.duringFirstRun = f
}

// failOver cuts the client's connections, and sends new ones to the second server.
func (tr *trial) failOver() {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.server = tr.second
	for _, conn := range tr.conns {
		_ = conn.Close() // it may be closed already
	}
}

// wantCall makes a call, and checks its result or the name of its error.
func (tr *trial) wantCall(input, want string) {
	tr.Helper()
	if got := tr.call(input); got != want {
		tr.Errorf("the call with %q got %q, want %q", input, got, want)
	}
}

func (tr *trial) call(input string) string {
	tr.Helper()
	response, err := (&http.Client{Timeout: 2 * time.Minute}).PostForm(tr.client+"/call", url.Values{
		"transport": {tr.transport},
		"host":      {tr.proxy.Listener.Addr().String()},
		"method":    {tr.kind.name},
		"key":       {tr.key},
		"input":     {input},
	})
	must(tr.T, err)
	defer response.Body.Close()
	got, err := io.ReadAll(response.Body)
	must(tr.T, err)
	return string(got)
}

func (tr *trial) wantRuns(want int) {
	tr.Helper()
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if tr.runs != want {
		tr.Errorf("the method ran %d times, want %d", tr.runs, want)
	}
}
