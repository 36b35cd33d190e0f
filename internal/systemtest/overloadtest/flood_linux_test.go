//go:build !race

// The race detector's own memory would not fit under the cap.

package overloadtest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/socket"
)

var calls = flag.Int("calls", 200, "how many calls of 4 MiB to send at once")

const (
	serverEnv = "DOGEN_OVERLOAD_SERVER"
	memoryCap = 2e9
)

func TestMain(m *testing.M) {
	if os.Getenv(serverEnv) == "" {
		m.Run()
		return
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: memoryCap, Max: memoryCap}); err != nil {
		log.Fatal(err)
	}
	serve()
}

// held is a service whose Echo keeps its argument until it is released, and returns it.
type held struct {
	probe.Impl
	wait func()
}

func (h *held) Echo(_ context.Context, values probe.Values, _ int) (probe.Values, []byte, error) {
	h.wait()
	return probe.Values{Text: values.Text[1024:]}, nil, nil // the reply must fit the limit too
}

// serve has the default limits. It prints its URL, and a line for each call that it
// lets in. A line of input releases those calls, and the end of input stops it.
func serve() {
	released := make(chan struct{})
	wait := func() { fmt.Println("entered"); <-released }
	d := probe.NewProbeDispatcher(&held{wait: wait}, ledger.NewMemory())
	mux := http.NewServeMux()
	// Thousands of callers in one busy process are slow to answer a ping.
	mux.Handle(d.Path(), socket.Upgrader{PingInterval: time.Minute}.NewHandler(d))
	mux.Handle("/plain", do.Middleware(ledger.NewMemory())(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { wait() })))
	server := httptest.NewUnstartedServer(mux)
	server.Config.Protocols = protocols(true, true)
	server.Start()
	fmt.Println(server.URL)
	input := bufio.NewScanner(os.Stdin)
	input.Scan()
	close(released)
	input.Scan()
}

func protocols(http1, http2 bool) *http.Protocols {
	p := new(http.Protocols)
	p.SetHTTP1(http1)
	p.SetUnencryptedHTTP2(http2)
	return p
}

// All calls share one body, and so speak the wire by hand. Stubs would each encode their own.
var body = []byte(`{"values":{"Text":"` + strings.Repeat("x", 4<<20-22) + `"}}`)

const echoPath = "/probe.Probe/Echo"

// A flood sends all the calls, and reports the status of each, or an error's text.
type flood func(ctx context.Context, url string, report func(string))

func overHTTP(path string, http2 bool, length int64) flood {
	return func(ctx context.Context, url string, report func(string)) {
		transport := &http.Transport{Protocols: protocols(!http2, http2)}
		defer transport.CloseIdleConnections()
		var callers sync.WaitGroup
		for i := range *calls {
			callers.Go(func() {
				r, _ := http.NewRequestWithContext(ctx, http.MethodPost, url+path, io.NopCloser(bytes.NewReader(body)))
				r.ContentLength, r.Header = length, http.Header{"Content-Type": {"application/json"}, "Idempotency-Key": {strconv.Itoa(i)}}
				response, err := transport.RoundTrip(r)
				if err == nil {
					_, err = io.Copy(io.Discard, response.Body)
					response.Body.Close()
				}
				if err != nil {
					report(err.Error())
					return
				}
				report(strconv.Itoa(response.StatusCode))
			})
		}
		callers.Wait()
	}
}

// overSocket gives each call a connection of its own, since those of one connection
// arrive in turn.
func overSocket(ctx context.Context, url string, report func(string)) {
	var callers sync.WaitGroup
	for i := range *calls {
		callers.Go(func() {
			status, err := callOverSocket(ctx, url, strconv.Itoa(i))
			if err != nil {
				status = err.Error()
			}
			report(status)
		})
	}
	callers.Wait()
}

func callOverSocket(ctx context.Context, url, key string) (status string, err error) {
	const kindCall, kindReply, kindPing, kindPong, prefixSize = 1, 2, 4, 5, 17
	ws, _, err := websocket.Dial(ctx, url+"/probe.Probe/", &websocket.DialOptions{Subprotocols: []string{"dogen.v1"}}) //nolint:bodyclose // Dial does
	if err != nil {
		return "", err
	}
	defer func() { _ = ws.CloseNow() }()
	conn := websocket.NetConn(ctx, ws, websocket.MessageBinary)
	head := fmt.Appendf(nil, "\x00\x00\x00\x00\x04Echo\x00%c%s\x00\x00", len(key), key)
	frame := binary.BigEndian.AppendUint64([]byte{kindCall}, 1)
	frame = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(frame, uint32(len(head))), uint32(len(body)))
	for _, part := range [][]byte{append(frame, head...), body} {
		if _, err := conn.Write(part); err != nil {
			return "", err
		}
	}
	for prefix := make([]byte, prefixSize); ; {
		if _, err := io.ReadFull(conn, prefix); err != nil {
			return "", err
		}
		switch prefix[0] {
		case kindPing:
			prefix[0] = kindPong
			_, _ = conn.Write(prefix) // the next read fails too
		case kindReply:
			head = make([]byte, binary.BigEndian.Uint32(prefix[9:]))
			if _, err := io.ReadFull(conn, head); err != nil {
				return "", err
			}
			code, _ := binary.Uvarint(head[1:])
			_, err = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(prefix[13:])))
			return strconv.FormatUint(code, 10), err
		}
	}
}

func TestAFloodOfLargeCalls(t *testing.T) {
	for name, send := range map[string]flood{
		"HTTP1":          overHTTP(echoPath, false, int64(len(body))),
		"HTTP2":          overHTTP(echoPath, true, int64(len(body))),
		"unknown length": overHTTP(echoPath, false, -1),
		"middleware":     overHTTP("/plain", false, int64(len(body))),
		"socket":         overSocket,
	} {
		t.Run(name, func(t *testing.T) { testFlood(t, send) })
	}
}

// testFlood releases no call until every one has been let in or answered, so they are
// all in flight at once.
func testFlood(t *testing.T, send flood) {
	server := exec.CommandContext(t.Context(), os.Args[0])
	server.Env, server.Stderr = append(os.Environ(), serverEnv+"=1", "GOGC=100"), os.Stderr
	input, _ := server.StdinPipe()
	output, _ := server.StdoutPipe()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewScanner(output)
	lines.Scan()
	url := lines.Text()

	var mu sync.Mutex
	events, statuses := 0, map[string]int{}
	note := func(status string) {
		mu.Lock()
		defer mu.Unlock()
		statuses[status]++
		if events++; events == *calls {
			fmt.Fprintln(input)
		}
	}
	var reader sync.WaitGroup
	reader.Go(func() {
		for lines.Scan() {
			note(lines.Text())
		}
	})
	send(t.Context(), url, note)

	if _, err := probe.NewProbeClient(do.HTTP(url)).Once(t.Context(), 0); err != nil {
		t.Errorf("a call after the flood: %v", err)
	}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.Process.Pid))
	input.Close()
	reader.Wait()
	if err := server.Wait(); err != nil {
		t.Errorf("the server: %v", err)
	}
	results, overloaded := statuses["200"], statuses["429"]
	t.Logf("%d results, %d overloaded; the server's %s", results, overloaded, regexp.MustCompile(`VmHWM:.*`).Find(status))
	if results < 50 || results+overloaded != *calls {
		t.Errorf("of %d calls: %.1000s", *calls, fmt.Sprint(statuses))
	}
}
