package do_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
)

// dropper returns a server that reads each request and drops it, and a client
// that has eight idle connections to it.
func dropper(t *testing.T, start func(*testing.T, http.Handler) *httptest.Server) (*httptest.Server, *http.Client, *atomic.Int64) {
	var sends atomic.Int64
	var warm, done sync.WaitGroup
	warm.Add(8)
	server := start(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/warm" {
			warm.Done()
			warm.Wait()
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		sends.Add(1)
		panic(http.ErrAbortHandler)
	}))
	client := server.Client()
	client.Transport.(*http.Transport).MaxIdleConnsPerHost = 8
	for range 8 {
		done.Go(func() {
			if response, err := client.Get(server.URL + "/warm"); err != nil {
				t.Error(err)
			} else {
				response.Body.Close()
			}
		})
	}
	done.Wait()
	return server, client, &sends
}

var protocols = map[string]func(*testing.T, http.Handler) *httptest.Server{"HTTP/1.1": serve, "HTTP/2": serveHTTP2}

func TestTheStubOwnsEverySend(t *testing.T) {
	for name, start := range protocols {
		t.Run(name, func(t *testing.T) {
			server, client, sends := dropper(t, start)
			c := probe.NewProbeClient(do.HTTP(server.URL, do.WithHTTPClient(client)), quick)
			sendertest.WantClass(t, sendertest.Err(c.Once(t.Context(), 0)), do.ErrOutcomeUnknown)
			equal(t, "sends", sends.Load(), 5)
		})
	}
}

// resetter speaks just enough HTTP/2 to reset every stream with the given code.
func resetter(t *testing.T, code byte) (url string, streams *atomic.Int64) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	streams = new(atomic.Int64)
	speak := func(conn net.Conn) {
		defer conn.Close()
		const preface, headers, reset, settings = 24, 1, 3, 4
		_, _ = io.CopyN(io.Discard, conn, preface)
		_, _ = conn.Write([]byte{0, 0, 0, settings, 0, 0, 0, 0, 0})
		for frame := make([]byte, 9); ; {
			if _, err := io.ReadFull(conn, frame); err != nil {
				return
			}
			_, _ = io.CopyN(io.Discard, conn, int64(frame[0])<<16|int64(frame[1])<<8|int64(frame[2]))
			if frame[3] == headers {
				streams.Add(1)
				_, _ = conn.Write(append(append([]byte{0, 0, 4, reset, 0}, frame[5:]...), 0, 0, 0, code))
			}
		}
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			t.Cleanup(func() { conn.Close() })
			go speak(conn)
		}
	}()
	return "http://" + listener.Addr().String(), streams
}

func h2c() *http.Transport {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	return transport
}

// net/http would answer these resets by sending again by itself.
var resetCodes = map[string]byte{"PROTOCOL_ERROR": 1, "REFUSED_STREAM": 7}

// Only one of them proves that the server ignored the request.
var resetClasses = map[string]error{"PROTOCOL_ERROR": do.ErrOutcomeUnknown, "REFUSED_STREAM": do.ErrNotRun}

func TestAPeerThatResetsEveryStream(t *testing.T) {
	for name, code := range resetCodes {
		t.Run(name, func(t *testing.T) {
			url, streams := resetter(t, code)
			c := probe.NewProbeClient(do.HTTP(url, do.WithHTTPClient(&http.Client{Transport: h2c()})), quick)
			sendertest.WantClass(t, sendertest.Err(c.Once(t.Context(), 0)), resetClasses[name])
			equal(t, "streams", streams.Load(), 5)
		})
	}
}

func TestNoConnectionNeedsProof(t *testing.T) {
	url := "http://" + testserver.FreeAddr(t)
	err := sendertest.Err(probe.NewProbeClient(do.HTTP(url), quick).Once(t.Context(), 0))
	sendertest.WantClass(t, err, do.ErrNotRun)
	sendertest.WantFailure(t, err, "", 5)

	blind := roundTripFunc(func(r *http.Request) (*http.Response, error) {
		return http.DefaultTransport.RoundTrip(r.WithContext(context.Background()))
	})
	err = sendertest.Err(probe.NewProbeClient(do.HTTP(url, do.WithHTTPClient(&http.Client{Transport: blind})), quick).Once(t.Context(), 0))
	sendertest.WantClass(t, err, do.ErrOutcomeUnknown)
}

func TestForeignReplies(t *testing.T) {
	for status, sends := range map[int]int64{200: 1, 302: 1, 307: 1, 308: 1, 401: 1, 404: 1, 429: 1, 500: 1, 502: 5, 503: 5, 504: 5} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			var got atomic.Int64
			server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				got.Add(1)
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(status)
				_, _ = io.WriteString(w, `{"result":1,"code":"unavailable"}`)
			}))
			for _, transport := range []*do.Transport{do.HTTP(server.URL), do.HTTP(server.URL, do.WithHTTPClient(server.Client()))} {
				sendertest.WantClass(t, sendertest.Err(probe.NewProbeClient(transport, quick).Once(t.Context(), 0)), do.ErrOutcomeUnknown)
				equal(t, "sends", got.Swap(0), sends)
				equal(t, "Close", transport.Close(), nil)
			}
		})
	}
}

func TestMarkedRepliesThatMakeNoSense(t *testing.T) {
	for _, reply := range []do.Reply{
		{Status: 200, Body: []byte("<html>")}, {Status: 200}, {Status: 200, Body: []byte(`null`)}, {Status: 200, Body: []byte(`{"result":"one"}`)},
		{Status: 503, Body: []byte("<html>")}, {Status: 400, Body: []byte(`{"code":"from_the_future"}`)},
	} {
		err := sendertest.Err(clientOver(func(context.Context, *do.Attempt) (*do.Reply, error) { return &reply, nil }).Once(t.Context(), 0))
		sendertest.WantClass(t, err, do.ErrOutcomeUnknown)
		equal(t, "attempts", err.(*do.Error).Attempts, 1) //nolint:errorlint // a stub returns it bare
	}
}

func TestRetryAfter(t *testing.T) {
	const never = -1
	for value, least := range map[string]time.Duration{
		"2": 2 * time.Second, "3600": never, "99999999999999999999999": never, "-5": 0, "soon": 0, "1.5": 0,
		"Sat, 01 Jan 2000 00:00:07 GMT": 7 * time.Second, "Sat, 01 Jan 2000 01:00:00 GMT": never, "Fri, 31 Dec 1999 00:00:00 GMT": 0,
	} {
		bubble(t, value, func(t *testing.T) {
			var sent []time.Time
			client := &http.Client{Transport: roundTripFunc(func(*http.Request) (*http.Response, error) {
				sent = append(sent, time.Now())
				return &http.Response{StatusCode: http.StatusServiceUnavailable, Header: http.Header{"Retry-After": {value}}, Body: io.NopCloser(strings.NewReader(""))}, nil
			})}
			c := probe.NewProbeClient(do.HTTP("http://127.0.0.1", do.WithHTTPClient(client)), do.MaxRetries(1))
			sendertest.WantClass(t, sendertest.Err(c.Once(t.Context(), 0)), do.ErrOutcomeUnknown)
			if least == never {
				equal(t, "sends", len(sent), 1)
				equal(t, "time", time.Since(sent[0]), 0)
			} else if pause := sent[1].Sub(sent[0]); pause < least || pause > max(least, 500*time.Millisecond) {
				t.Errorf("paused for %v, want %v", pause, least)
			}
		})
	}
}
