package socket_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/socket"
)

// The heads of replies.
const (
	status200 = "\x00\xc8\x01\x00"
	status400 = "\x00\x90\x03\x00"
	status503 = "\x00\xf7\x03\x00"
)

func TestServerFrames(t *testing.T) {
	test(t, func(r *rig) {
		r.start()
		p := r.peer()
		p.send(frame{kind: 99, head: "a later", body: "version's"}, frame{kind: 3, id: 77}, frame{kind: 4})
		p.expect(frame{kind: 5})
		for _, b := range again(5).bytes() { // messages may end anywhere
			r.ok(sendertest.Err(p.Write([]byte{b})))
		}
		p.expect(frame{2, 5, status200, `{"result":1}`})
		p.send(frame{1, 6, "\x00\x00\x00\x00\x7fAgain", `{}`})
		p.expect(frame{2, 6, status400, "malformed"})
		stored := frame{1, 7, "\x01\x00\x00\x00\x06Stored\x00\x01k\x00\x00 and later fields", `{}`}
		for _, head := range []string{status200, "\x01" + status200[1:]} {
			p.send(stored)
			p.expect(frame{2, 7, head, `{"result":2}`})
		}
		r.block()
		p.send(again(8), again(8))
		p.expect(frame{})
	})
}

// The WebSocket library hands over the start of a truncated message still masked.
func TestATruncatedMessageRunsNothing(t *testing.T) {
	test(t, func(r *rig) {
		r.serve(socket.NewHandler(dispatcher(r.impl, do.WithCaller(func(context.Context, http.Header) (string, error) {
			r.Error("a call reached the dispatcher")
			return "", nil
		}))))
		conn, err := r.dial(r.Context(), "", "")
		r.ok(err)
		r.ok(sendertest.Err(fmt.Fprint(conn, "GET /probe.Probe/ HTTP/1.1\r\nHost: server.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n",
			"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Protocol: dogen.v1\r\n\r\n")))
		r.ok(sendertest.Err(conn.Read(make([]byte, 4096))))
		// A masked message of 100 bytes, whose first ones look like a call until they are unmasked.
		r.ok(sendertest.Err(conn.Write(append([]byte{0x82, 0x80 | 100, 1, 2, 3, 4}, again(1).bytes()...))))
		conn.Close()
		synctest.Wait()
	})
}

func TestUndeclaredHeadersAreDropped(t *testing.T) {
	test(t, func(r *rig) {
		r.serve(socket.NewHandler(dispatcher(r.impl, do.WithCaller(func(_ context.Context, h http.Header) (string, error) {
			if user := h.Get("X-User"); user != "" {
				r.Errorf("the dispatcher saw the user %q", user)
			}
			h.Set("X-User", "one that the next call must not see")
			return "", nil
		}))))
		p := r.peer()
		p.send(frame{1, 1, "\x00\x00\x00\x00\x05Again\x00\x00\x00\x01\x06X-User\x03bob", `{}`})
		p.expect(frame{2, 1, status200, ""})
		for id := range uint64(2) {
			p.send(again(id))
			p.expect(frame{2, id, status200, ""})
		}
	})
}

func TestMiddlewareValuesReachMethods(t *testing.T) {
	type key struct{}
	test(t, func(r *rig) {
		r.impl.Do = func(ctx context.Context, _ int) (int, error) { return ctx.Value(key{}).(int), nil }
		h := socket.NewHandler(dispatcher(r.impl))
		r.serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			h.ServeHTTP(w, request.WithContext(context.WithValue(request.Context(), key{}, 42)))
		}))
		sendertest.Want(r, 42)(r.client().Once(r.Context(), 0))
	})
}

func TestOneBadCallFailsAlone(t *testing.T) {
	type padding struct{}
	test(t, func(r *rig) {
		release := r.block()
		blocked := r.impl.Do
		r.impl.Do = func(ctx context.Context, n int) (int, error) {
			if n < 0 {
				runtime.Goexit()
			}
			return blocked(ctx, n)
		}
		r.serve(socket.NewHandler(dispatcher(r.impl, do.MaxRequestBytes(1<<20))))
		c := client(r.T, r.transport(do.MaxReplyBytes(200<<10), do.WithHeaders(func(ctx context.Context, h http.Header) error {
			text, _ := ctx.Value(padding{}).(string)
			h.Set("X-Padding", text)
			return nil
		})), do.MaxRetries(0))
		bystander := begin(r.Context(), c.Again)

		wantText(r.T, sendertest.Err(echo(c, 2<<20)(r.Context(), 0)), do.ErrNotRun, "over the limit of 1048576")
		wantText(r.T, sendertest.Err(echo(c, 500<<10)(r.Context(), 0)), do.ErrOutcomeUnknown, "do.MaxReplyBytes")
		wantText(r.T, sendertest.Err(c.Once(context.WithValue(r.Context(), padding{}, strings.Repeat("x", 70<<10)), 0)), do.ErrNotRun, "headers are over")
		wantText(r.T, sendertest.Err(c.Once(r.Context(), -1)), do.ErrOutcomeUnknown, "without a reply")
		release()
		r.ok(<-bystander)
		r.want("dials", r.dialed(), 1)
	})
}

func TestTenTimesTheLimitIsRefusedAtOnce(t *testing.T) {
	test(t, func(r *rig) {
		const limit = 100
		release := r.block()
		r.serve(socket.NewHandler(dispatcher(r.impl, do.MaxInFlight(limit))))
		c := r.client()
		errs := make(chan error, 10*limit)
		for range 10 * limit {
			go func() { errs <- sendertest.Err(c.Once(r.Context(), 0)) }()
		}
		synctest.Wait()
		r.want("calls that ended before any time passed", len(errs), 9*limit)
		for range 9 * limit {
			sendertest.WantClass(r, <-errs, do.ErrNotRun, do.ErrOverloaded)
		}
		release()
		for range limit {
			r.ok(<-errs)
		}
	})
}

func TestAClientThatStopsReadingIsHeldBackAndDropped(t *testing.T) {
	test(t, func(r *rig) {
		r.start()
		p := r.peer()
		began := time.Now()
		sent := 0
		for ; sent < 10_000; sent++ {
			f := frame{1, uint64(sent), "\x00\x00\x00\x00\x04Echo\x00" + fmt.Sprintf("\x05%05d", sent) + "\x00\x00", `{"padding":30000}`}
			if _, err := p.Write(f.bytes()); err != nil {
				break
			}
			synctest.Wait()
		}
		if runs := r.impl.Runs(); runs == 0 || runs > 20 {
			r.Errorf("the server took %d calls whose replies it could not write", runs)
		}
		r.want("seconds until it was dropped", int(time.Since(began).Seconds()), 20)
	})
}

func TestALargeBacklogReachesASlowClient(t *testing.T) {
	test(t, func(r *rig) {
		c := r.start(do.MaxRetries(0))
		sendertest.Want(r, 1)(c.Once(r.Context(), 0))
		r.wire(0).down.Store(int64(100 * time.Millisecond))
		var calls []<-chan error
		for range 30 {
			calls = append(calls, begin(r.Context(), echo(c, 100<<10)))
		}
		for _, errs := range calls {
			r.ok(<-errs)
		}
	})
}

func TestASilentClientsRetryableCallsAreCancelled(t *testing.T) {
	test(t, func(r *rig) {
		ended := make(chan time.Time)
		r.impl.Do = func(ctx context.Context, _ int) (int, error) {
			<-ctx.Done()
			ended <- time.Now()
			return 0, nil
		}
		r.start()
		p, began := r.peer(), time.Now()
		r.wire(0).down.Store(lost)
		p.send(again(1))
		r.want("seconds", int((<-ended).Sub(began).Seconds()), 20)
	})
}

func TestShutdown(t *testing.T) {
	// shutDown begins a shutdown while call 1 is running.
	shutDown := func(ctx context.Context, r *rig) (p peer, release func(), done chan error) {
		release = r.block()
		h := socket.NewHandler(dispatcher(r.impl))
		r.serve(h)
		p, done = r.peer(), make(chan error, 1)
		p.send(again(1))
		synctest.Wait()
		go func() { done <- h.Shutdown(ctx) }()
		p.expect(frame{kind: 6})
		return p, release, done
	}
	t.Run("delivers replies and refuses new calls", func(t *testing.T) {
		test(t, func(r *rig) {
			p, release, done := shutDown(r.Context(), r)
			p.send(again(2))
			p.expect(frame{2, 2, status503, `"code":"unavailable"`})
			wantText(r.T, sendertest.Err(r.client().Once(r.Context(), 0)), do.ErrNotRun, "status 503")
			release()
			p.expect(frame{2, 1, status200, ""})
			synctest.Wait()
			r.want("returns before the client has left", len(done), 0)
			r.wire(0).cut()
			r.ok(<-done)
		})
	})
	t.Run("drops a client that stays", func(t *testing.T) {
		test(t, func(r *rig) {
			p, release, done := shutDown(r.Context(), r)
			release()
			began := time.Now()
			for p.next().kind != 0 && time.Since(began) < time.Hour {
				_, _ = p.Write(frame{kind: 5}.bytes())
			}
			r.want("seconds", int(time.Since(began).Seconds()), 15)
			r.ok(<-done)
		})
	})
	t.Run("cuts connections when its context ends", func(t *testing.T) {
		test(t, func(r *rig) {
			ctx, cancel := context.WithTimeout(r.Context(), time.Second)
			defer cancel()
			p, _, done := shutDown(ctx, r)
			if err := <-done; !errors.Is(err, context.DeadlineExceeded) {
				r.Errorf("got %v", err)
			}
			p.expect(frame{})
		})
	})
}

func TestOldConnectionsAreReplacedAndNoCallFails(t *testing.T) {
	test(t, func(r *rig) {
		r.serve(socket.Upgrader{MaxAge: time.Second}.NewHandler(dispatcher(r.impl)))
		c := r.client(do.MaxRetries(0))
		sendertest.Want(r, 1)(c.Once(r.Context(), 0))
		r.wire(0).up.Store(int64(30 * time.Millisecond)) // so that a call is always on its way
		for n := 2; n < 100; n++ {
			sendertest.Want(r, n)(c.Once(r.Context(), 0))
		}
		if r.want("dials", r.dialed(), 2); !r.wire(0).closed() {
			r.Error("the old connection is still open")
		}
	})
}

func counters() *do.Dispatcher {
	return probe.NewCounterObjects(func(context.Context, string) (probe.Counter, error) { return new(probe.Count), nil }, ledger.NewMemory())
}

func TestSeveralDispatchersOverBothProtocols(t *testing.T) {
	h := socket.NewHandler(dispatcher(new(probe.Impl)), counters())
	url := serve(t, http.StripPrefix("/api/", h)) + "/api"
	for i, transport := range []*do.Transport{socket.NewTransport(url), do.HTTP(url)} {
		sendertest.Want(t, i+1)(client(t, transport).Once(t.Context(), 0))
		sendertest.Want(t, i+1)(probe.NewCounterNamespace(transport).GetByName("a").Bump(t.Context()))
	}
	if err := h.Shutdown(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestHandshakes(t *testing.T) {
	server := httptest.NewServer(socket.Upgrader{Origins: []string{"https://*.shop.test"}}.NewHandler(dispatcher(new(probe.Impl))))
	defer server.Close()
	for _, c := range []struct {
		service, origin, protocols string
		want                       int
	}{
		{"probe.Probe", "", "dogen.v2, dogen.v1", 101},
		{"probe.Probe", server.URL, "dogen.v1", 101},
		{"probe.Probe", "https://www.shop.test", "dogen.v1", 101},
		{"probe.Probe", "http://www.shop.test", "dogen.v1", 403},
		{"probe.Probe", "https://other.test", "dogen.v1", 403},
		{"probe.Probe", "null", "dogen.v1", 403},
		{"probe.Probe", "", "dogen.v2", 400},
		{"xprobe.Probe", "", "dogen.v1", 404},
	} {
		request, _ := http.NewRequest(http.MethodGet, server.URL+"/"+c.service+"/", nil)
		request.Header = http.Header{
			"Connection": {"Upgrade"}, "Upgrade": {"websocket"}, "Origin": {c.origin}, "Sec-Websocket-Protocol": {c.protocols},
			"Sec-Websocket-Version": {"13"}, "Sec-Websocket-Key": {"AAAAAAAAAAAAAAAAAAAAAA=="},
		}
		response, err := server.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.StatusCode != c.want {
			t.Errorf("%v: got status %d", c, response.StatusCode)
		}
	}
}

func TestNewHandlerPanicsOnBadSettings(t *testing.T) {
	d := dispatcher(new(probe.Impl))
	for text, build := range map[string]func(){
		"missing":  func() { socket.NewHandler() },
		"two":      func() { socket.NewHandler(d, d) },
		"negative": func() { socket.Upgrader{MaxAge: -1}.NewHandler(d) },
		"origin":   func() { socket.Upgrader{Origins: []string{"["}}.NewHandler(d) },
	} {
		t.Run(text, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, text) {
					t.Errorf("got the panic %q", got)
				}
			}()
			build()
		})
	}
}
