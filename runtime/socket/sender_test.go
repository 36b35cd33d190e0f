package socket_test

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/socket"
)

func echo(c probe.Probe, size int) func(context.Context, int) (int, error) {
	return func(ctx context.Context, _ int) (int, error) {
		got, _, err := c.Echo(ctx, probe.Values{Text: strings.Repeat("x", size)}, 0)
		return len(got.Text), err
	}
}

func TestOnlyWrittenCallsAreInDoubt(t *testing.T) {
	for _, ending := range []string{"cancel", "cut"} {
		t.Run(ending, func(t *testing.T) {
			test(t, func(r *rig) {
				c := r.start(do.MaxRetries(0))
				sendertest.Want(r, 1)(c.Once(r.Context(), 0))
				w := r.wire(0)
				w.up.Store(int64(time.Second))
				ctx, cancel := context.WithCancel(r.Context())
				defer cancel()
				written, queued := begin(ctx, echo(c, 200<<10)), begin(ctx, c.Once)
				left := time.Now()
				if ending == "cut" {
					w.cut()
				} else {
					cancel()
				}
				sendertest.WantClass(r, <-written, do.ErrOutcomeUnknown)
				sendertest.WantClass(r, <-queued, do.ErrNotRun)
				r.want("the wait behind a blocked write", int(time.Since(left)), 0)

				r.impl.Do = func(_ context.Context, n int) (int, error) {
					if n == 1 {
						r.Error("the call that was said not to have run did")
					}
					return n, nil
				}
				w.up.Store(0)
				sendertest.Want(r, 2)(c.Once(r.Context(), 2))
			})
		})
	}
}

// An errgroup cancels calls with the error of the one that failed first.
func TestAnotherCallsFailureAsTheCauseProvesNothing(t *testing.T) {
	test(t, func(r *rig) {
		r.servePeer(func(peer) {})
		refusing := socket.Dialer{HTTPClient: &http.Client{Transport: refuse{}}}.NewTransport("ws://server.test")
		other := sendertest.Err(client(r.T, refusing).Once(r.Context(), 0))
		sendertest.WantClass(r, other, do.ErrNotRun)
		ctx, cancel := context.WithCancelCause(r.Context())
		errs := begin(ctx, r.client().Once)
		cancel(other)
		sendertest.WantClass(r, <-errs, do.ErrOutcomeUnknown)
	})
}

type refuse struct{}

func (refuse) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusBadGateway, Body: http.NoBody}, nil
}

func TestABadHeaderNameSpoilsNoLaterCall(t *testing.T) {
	test(t, func(r *rig) {
		r.start()
		name := "no name"
		c := client(r.T, r.transport(do.WithObserver(do.Observer{Attempt: func(ctx context.Context, a do.AttemptInfo) (context.Context, func(do.AttemptResult)) {
			a.Header[name] = []string{"x"}
			return ctx, nil
		}})))
		wantText(r.T, sendertest.Err(c.Once(r.Context(), 0)), do.ErrNotRun, name)
		name = "X-Good"
		sendertest.Want(r, 1)(c.Once(r.Context(), 0))
	})
}

func TestLeavingDuringTheHandshakeIsNotDoubt(t *testing.T) {
	test(t, func(r *rig) {
		r.serve(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() }))
		ctx, cancel := context.WithTimeout(r.Context(), time.Second/2)
		defer cancel()
		sendertest.WantClass(r, sendertest.Err(r.client().Once(ctx, 0)), do.ErrNotRun, context.DeadlineExceeded)
	})
}

// Callers leave at random while connections are cut, on real sockets and a real clock.
func TestEveryFailureTellsTheTruth(t *testing.T) {
	const callers, each = 16, 150
	var runs [callers * each]atomic.Int32
	d := dispatcher(&probe.Impl{Do: func(_ context.Context, n int) (int, error) {
		runs[n].Add(1)
		return n, nil
	}})
	h := socket.NewHandler(d)
	var newest atomic.Pointer[net.Conn]
	server := httptest.NewUnstartedServer(h)
	server.Config.ConnState = func(conn net.Conn, _ http.ConnState) { newest.Store(&conn) }
	server.Start()
	defer server.Close()
	c := client(t, socket.NewTransport(server.URL, do.NoRetryBudget()))

	var errs [len(runs)]error
	var group sync.WaitGroup
	for caller := range callers {
		group.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(caller)))
			for n := caller * each; n < (caller+1)*each; n++ {
				ctx, cancel := context.WithCancel(t.Context())
				switch chance := random.IntN(100); {
				case chance < 30:
					time.AfterFunc(time.Duration(random.IntN(300))*time.Microsecond, cancel)
				case chance == 30 && newest.Load() != nil:
					(*newest.Load()).Close()
				}
				var got int
				if got, errs[n] = c.Once(ctx, n); errs[n] == nil && got != n {
					t.Errorf("call %d got the reply to %d", n, got)
				}
				cancel()
			}
		})
	}
	group.Wait()
	if err := h.Shutdown(t.Context()); err != nil {
		t.Error(err)
	}
	for n, err := range errs {
		if ran := runs[n].Load(); ran > 1 || err == nil && ran == 0 || errors.Is(err, do.ErrNotRun) && ran == 1 {
			t.Errorf("call %d ran %d times, and returned %v", n, ran, err)
		}
	}
}

func TestABrokenLinkRunsNothingTwice(t *testing.T) {
	test(t, func(r *rig) {
		release := r.block()
		c := r.start()
		once, stored, again := begin(r.Context(), c.Once), begin(r.Context(), c.Stored), begin(r.Context(), c.Again)
		r.wire(0).cut()
		sendertest.WantClass(r, <-once, do.ErrOutcomeUnknown, do.ErrReplayed)
		time.Sleep(time.Second)
		release()
		r.ok(errors.Join(<-stored, <-again))
		r.want("runs, of which two are the retryable method's", r.impl.Runs(), 4)
		r.want("dials", r.dialed(), 2)
	})
}

func TestTheDeadlineCountsTheWaitForAConnection(t *testing.T) {
	test(t, func(r *rig) {
		r.impl.Do = func(ctx context.Context, _ int) (int, error) {
			deadline, _ := ctx.Deadline()
			return int(time.Until(deadline).Milliseconds()), nil
		}
		h := socket.NewHandler(dispatcher(r.impl))
		r.serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			time.Sleep(300 * time.Millisecond)
			h.ServeHTTP(w, request)
		}))
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		sendertest.Want(r, 700)(r.client().Once(ctx, 0))
	})
}

func TestPings(t *testing.T) {
	t.Run("keep a slow call alive", func(t *testing.T) {
		test(t, func(r *rig) {
			time.AfterFunc(time.Hour, r.block())
			sendertest.Want(r, 7)(r.start(do.MaxRetries(0)).Once(r.Context(), 7))
		})
	})
	t.Run("do not end a slow transfer", func(t *testing.T) {
		test(t, func(r *rig) {
			c := r.start(do.MaxRetries(0))
			sendertest.Want(r, 1)(c.Once(r.Context(), 0))
			r.wire(0).up.Store(int64(100 * time.Millisecond)) // so 3 MiB take 77s each way
			r.wire(0).down.Store(int64(100 * time.Millisecond))
			sendertest.Want(r, 3<<20)(echo(c, 3<<20)(r.Context(), 0))
		})
	})
	t.Run("find a dead server", func(t *testing.T) {
		test(t, func(r *rig) {
			c := r.start()
			sendertest.Want(r, 1)(c.Once(r.Context(), 0))
			r.wire(0).down.Store(lost)
			began := time.Now()
			wantText(r.T, sendertest.Err(c.Once(r.Context(), 0)), do.ErrOutcomeUnknown, "pings")
			r.want("seconds", int(time.Since(began).Seconds()), 20)
			sendertest.Want(r, 3)(c.Once(r.Context(), 0))
		})
	})
}

func TestARetryAfterSilenceTakesANewConnection(t *testing.T) {
	test(t, func(r *rig) {
		c := r.start(do.AttemptTimeout(time.Second))
		sendertest.Want(r, 1)(c.Once(r.Context(), 0))
		r.wire(0).up.Store(lost)
		sendertest.Want(r, 2)(c.Once(r.Context(), 0))
		if !r.wire(0).closed() {
			r.Error("the silent connection is still open")
		}
	})
}

func TestReconnectsDoNotStampede(t *testing.T) {
	test(t, func(r *rig) {
		c := r.start(do.MaxRetries(0))
		r.down.Store(true)
		var callers sync.WaitGroup
		end := time.Now().Add(10 * time.Second)
		for range 100 {
			callers.Go(func() {
				for time.Now().Before(end) {
					sendertest.WantClass(r, sendertest.Err(c.Once(r.Context(), 0)), do.ErrNotRun, errDown)
					time.Sleep(time.Millisecond)
				}
			})
		}
		callers.Wait()
		if n := r.dialed(); n < 10 || n > 60 {
			r.Errorf("100 callers dialed %d times in 10s, want about 27", n)
		}
		r.down.Store(false)
		sendertest.Want(r, 1)(c.Once(r.Context(), 0))
	})
}

func TestRefusalsCauseFewHandshakes(t *testing.T) {
	test(t, func(r *rig) {
		r.impl.Do = func(context.Context, int) (int, error) { return 0, do.TryAgain(nil, 0) }
		d := dispatcher(r.impl)
		r.serve(socket.NewHandler(d))
		c := r.client(do.MaxRetries(0))
		for _, wantDials := range []int{1, 9} {
			for range 50 {
				_ = sendertest.WantFailure(r, sendertest.Err(c.Once(r.Context(), 0)), "unavailable", 1)
			}
			r.want("dials", r.dialed(), wantDials)
			r.ok(d.Shutdown(r.Context()))
		}
	})
}

func TestRefusedHandshakes(t *testing.T) {
	status := func(code int, header ...string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			if header != nil {
				w.Header().Set(header[0], header[1])
			}
			w.WriteHeader(code)
		}
	}
	for _, c := range []struct {
		handler  http.Handler
		text     string
		attempts int
	}{
		{status(401), "status 401", 1},
		{status(403), "status 403", 1},
		{status(429), "status 429", 1},
		{status(503, "Retry-After", "3600"), "no time for a retry", 1},
		{status(502), "status 502", 5},
		{status(200), "status 200", 5},
		{status(307, "Location", "/elsewhere"), "status 307", 5},
		{dispatcher(new(probe.Impl)), "socket.NewHandler", 5},
		{http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if ws, err := websocket.Accept(w, r, nil); err == nil {
				_ = ws.CloseNow()
			}
		}), "does not speak dogen.v1", 5},
	} {
		t.Run(c.text, func(t *testing.T) {
			test(t, func(r *rig) {
				r.serve(c.handler)
				err := sendertest.Err(r.client().Once(r.Context(), 0))
				wantText(r.T, err, do.ErrNotRun, c.text)
				_ = sendertest.WantFailure(r, err, "", c.attempts) // no dispatcher answered
				if overloaded := errors.Is(err, do.ErrOverloaded); overloaded != (c.text == "status 429") {
					r.Errorf("matches ErrOverloaded: %v", overloaded)
				}
				r.want("dials", r.dialed(), c.attempts)
			})
		})
	}
}

func TestBadSettingsFailUnsent(t *testing.T) {
	test(t, func(r *rig) {
		for _, url := range []string{"", "server.test:80", "ftp://server.test", "http://", "http://server.test/%"} {
			wantText(r.T, sendertest.Err(client(r.T, socket.NewTransport(url)).Once(r.Context(), 0)), do.ErrNotRun, "the URL")
		}
		dialer := socket.Dialer{HTTPClient: r.httpClient(), PingInterval: -1}
		wantText(r.T, sendertest.Err(client(r.T, dialer.NewTransport("ws://server.test")).Once(r.Context(), 0)), do.ErrNotRun, "PingInterval")

		dialer.PingInterval, dialer.Headers = 0, func(context.Context, http.Header) error { return io.ErrNoProgress }
		sendertest.WantClass(r, sendertest.Err(client(r.T, dialer.NewTransport("ws://server.test")).Once(r.Context(), 0)), do.ErrNotRun, io.ErrNoProgress)
		r.want("dials", r.dialed(), 0)

		r.down.Store(true)
		dialer.Headers = nil
		if err := sendertest.Err(client(r.T, dialer.NewTransport("ws://server.test?token=secret")).Once(r.Context(), 0)); strings.Contains(err.Error(), "secret") {
			r.Errorf("%q shows the URL", err)
		}
	})
}

func TestCloseLetsCallsEnd(t *testing.T) {
	test(t, func(r *rig) {
		release := r.block()
		r.serve(socket.NewHandler(dispatcher(r.impl)))
		transport := r.transport()
		c := client(r.T, transport)
		errs := begin(r.Context(), c.Again)
		r.ok(transport.Close())
		synctest.Wait()
		release()
		if r.ok(<-errs); !r.wire(0).closed() {
			r.Error("the connection is still open")
		}
		sendertest.Want(r, 2)(c.Again(r.Context(), 2))
		r.want("runs", r.impl.Runs(), 2)
	})
}

func TestClientFrames(t *testing.T) {
	test(t, func(r *rig) {
		r.servePeer(func(p peer) {
			// Chosen, to run once, stamped now, of age 0, with 1s left.
			stamp := string(binary.AppendUvarint(nil, uint64(time.Now().UnixMicro())))
			p.expect(frame{1, 1, "\x05" + stamp + "\x00\xc0\x84\x3d\x04Once\x00\x01k\x00\x01\x03X-A\x01b", `{"n":7}`})
			p.send(frame{kind: 99, head: "a later", body: "version's"}, frame{kind: 4})
			p.expect(frame{kind: 5})
			p.send(frame{2, 1, "\x00\xc8\x01\x00 and later fields", `{"result":8}`})
			second := p.next()
			p.expect(frame{kind: 3, id: second.id})
		})
		c := client(r.T, r.transport(do.WithHeaders(func(_ context.Context, h http.Header) error {
			h.Set("X-A", "b")
			return nil
		})))
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		sendertest.Want(r, 8)(c.Once(do.WithKey(ctx, "k"), 7))
		errs := begin(ctx, c.Once)
		cancel()
		sendertest.WantClass(r, <-errs, do.ErrOutcomeUnknown, context.Canceled)
		synctest.Wait()
	})
}

func TestNonsenseFromTheServerIsDoubt(t *testing.T) {
	for text, f := range map[string]frame{
		"was not sent": {2, 9, "\x00\xc8\x01\x00", `{}`},
		"malformed":    {2, 1, "\x00\xc8", `{}`},
	} {
		test(t, func(r *rig) {
			r.servePeer(func(p peer) { p.next(); p.send(f) })
			wantText(r.T, sendertest.Err(r.client(do.MaxRetries(0)).Once(r.Context(), 0)), do.ErrOutcomeUnknown, text)
		})
	}
}
