package socket_test

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/socket"
)

var quick = do.Backoff(time.Millisecond, 5*time.Millisecond)

func dispatcher(impl *probe.Impl, opts ...do.ServerOption) *do.Dispatcher {
	return probe.NewProbeDispatcher(impl, ledger.NewMemory(), append(opts, do.WithLogger(slog.New(slog.DiscardHandler)))...)
}

func wantText(t *testing.T, err, class error, text string) {
	t.Helper()
	if sendertest.WantClass(t, err, class); !strings.Contains(err.Error(), text) {
		t.Errorf("%q does not say %q", err, text)
	}
}

func begin(ctx context.Context, call func(context.Context, int) (int, error)) <-chan error {
	errs := make(chan error, 1)
	go func() { errs <- sendertest.Err(call(ctx, 1)) }()
	synctest.Wait()
	return errs
}

// A rig is a server on a network in memory, with a fake clock.
type rig struct {
	*testing.T
	impl     *probe.Impl
	accepted chan net.Conn
	down     atomic.Bool

	mu    sync.Mutex
	dials []time.Time
	wires []*wire
}

func test(t *testing.T, run func(r *rig)) {
	fakeclock.Test(t, func(t *testing.T) {
		r := &rig{T: t, impl: new(probe.Impl), accepted: make(chan net.Conn)}
		t.Cleanup(func() {
			synctest.Wait()
			for _, w := range r.wires {
				w.cut()
			}
		})
		run(r)
	})
}

// start serves the probe with the default settings, and returns a client of it.
func (r *rig) start(opts ...do.ClientOption) *probe.ProbeClient {
	r.serve(socket.NewHandler(dispatcher(r.impl)))
	time.Sleep(time.Millisecond) // or a retry, its age rounded up, would date from before the ledger
	return r.client(opts...)
}

func (r *rig) serve(h http.Handler) {
	server := &http.Server{Handler: h, ReadTimeout: time.Second, WriteTimeout: time.Second} // which must not outlast the handshake
	go func() { _ = server.Serve(listener{r.accepted}) }()
	synctest.Wait()
	r.Cleanup(func() { server.Close() })
}

func (r *rig) client(opts ...do.ClientOption) *probe.ProbeClient {
	return client(r.T, r.transport(), opts...)
}

func (r *rig) transport(opts ...do.TransportOption) *do.Transport {
	return socket.Dialer{HTTPClient: r.httpClient()}.NewTransport("ws://server.test", opts...)
}

func (r *rig) httpClient() *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: r.dial, DisableKeepAlives: true}}
}

// block makes methods wait until release is called, or their context ends.
func (r *rig) block() (release func()) {
	released, release := context.WithCancel(r.Context())
	r.impl.Do = func(ctx context.Context, n int) (int, error) {
		select {
		case <-released.Done():
			return n, nil
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	return release
}

func (r *rig) want(what string, got, want int) {
	r.Helper()
	if got != want {
		r.Errorf("%s: got %d, want %d", what, got, want)
	}
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

var errDown = errors.New("connection refused")

func (r *rig) dial(context.Context, string, string) (net.Conn, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.dials = append(r.dials, time.Now()); r.down.Load() {
		return nil, errDown
	}
	client, near := net.Pipe()
	far, server := net.Pipe()
	w := new(wire)
	w.open, w.cut = context.WithCancel(context.Background())
	context.AfterFunc(w.open, func() { near.Close(); far.Close() })
	go w.carry(far, near, &w.up)
	go w.carry(near, far, &w.down)
	r.wires = append(r.wires, w)
	r.accepted <- server
	return client, nil
}

func (r *rig) wire(i int) *wire {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.wires[i]
}

func (r *rig) dialed() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.dials)
}

// A wire is one connection. Each direction has a delay for every 4 KiB.
type wire struct {
	open     context.Context
	cut      func()
	up, down atomic.Int64
}

const (
	lost = -1 // bytes vanish
)

func (w *wire) closed() bool {
	synctest.Wait()
	return w.open.Err() != nil
}

func (w *wire) carry(to, from net.Conn, delay *atomic.Int64) {
	defer w.cut()
	for buf := make([]byte, 4096); ; {
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		d := delay.Load()
		if d == lost {
			continue
		}
		select {
		case <-time.After(time.Duration(d)):
		case <-w.open.Done():
		}
		if _, err := to.Write(buf[:n]); err != nil {
			return
		}
	}
}

type listener struct{ conns chan net.Conn }

func (l listener) Addr() net.Addr { return &net.TCPAddr{} }

func (l listener) Close() error {
	close(l.conns)
	return nil
}

func (l listener) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// A peer speaks the frame format as docs/reference/socket.md gives it, without this package's code.
type peer struct {
	*testing.T
	net.Conn
}

type frame struct {
	kind       byte
	id         uint64
	head, body string
}

func (f frame) bytes() []byte {
	b := binary.BigEndian.AppendUint64([]byte{f.kind}, f.id)
	b = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(b, uint32(len(f.head))), uint32(len(f.body)))
	return append(b, f.head+f.body...)
}

// again calls Probe.Again, with no key, stamp or header.
func again(id uint64) frame { return frame{1, id, "\x00\x00\x00\x00\x05Again\x00\x00\x00\x00", `{}`} }

func (r *rig) peer() peer {
	ws, _, err := websocket.Dial(r.Context(), "ws://server.test/probe.Probe/", //nolint:bodyclose // Dial does
		&websocket.DialOptions{HTTPClient: r.httpClient(), Subprotocols: []string{"dogen.v1"}})
	r.ok(err)
	r.Cleanup(func() { _ = ws.CloseNow() })
	return peer{r.T, websocket.NetConn(context.Background(), ws, websocket.MessageBinary)}
}

// servePeer runs a server that is a peer.
func (r *rig) servePeer(run func(p peer)) {
	r.serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		ws, err := websocket.Accept(w, request, &websocket.AcceptOptions{Subprotocols: []string{"dogen.v1"}})
		if err != nil {
			r.Error(err)
			return
		}
		p := peer{r.T, websocket.NetConn(context.Background(), ws, websocket.MessageBinary)}
		run(p)
		_, _ = io.Copy(io.Discard, p)
		_ = ws.CloseNow()
	}))
}

func (p peer) send(frames ...frame) {
	p.Helper()
	for _, f := range frames {
		if _, err := p.Write(f.bytes()); err != nil {
			p.Error(err)
		}
	}
}

// next returns the next frame, which is zero once the connection has ended.
func (p peer) next() frame {
	var prefix [17]byte
	if _, err := io.ReadFull(p, prefix[:]); err != nil {
		return frame{}
	}
	head := binary.BigEndian.Uint32(prefix[9:])
	rest := make([]byte, head+binary.BigEndian.Uint32(prefix[13:]))
	if _, err := io.ReadFull(p, rest); err != nil {
		return frame{}
	}
	return frame{prefix[0], binary.BigEndian.Uint64(prefix[1:]), string(rest[:head]), string(rest[head:])}
}

// expect fails unless the next frame is want, with want's body somewhere in its own.
func (p peer) expect(want frame) {
	p.Helper()
	if got := p.next(); got.kind != want.kind || got.id != want.id || got.head != want.head || !strings.Contains(got.body, want.body) {
		p.Errorf("got the frame %#v, want %#v", got, want)
	}
}
