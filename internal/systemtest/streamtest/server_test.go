package streamtest

import (
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
)

// pipes is a listener in memory, whose deadlines follow a fake clock.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }

func (p pipes) Close() error {
	close(p.closed)
	return nil
}

func (p pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p pipes) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	p.conns <- far
	return near, nil
}

func TestTheHTTPServersTimeoutsAndShutdown(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		listener := pipes{make(chan net.Conn), make(chan struct{})}
		server := &http.Server{ReadTimeout: 30 * time.Second, WriteTimeout: 30 * time.Second, Handler: files{
			watch: func(ctx context.Context, yield func(Event, error) bool) {
				time.Sleep(time.Hour)
				yield(Event{}, nil)
				<-ctx.Done()
			},
		}.dispatcher()}
		go func() { _ = server.Serve(listener) }()
		time.Sleep(time.Second) // a ledger cannot vouch for the instant at which it began
		c := NewFilesClient(do.HTTP("http://127.0.0.1", do.WithHTTPClient(&http.Client{Transport: &http.Transport{DialContext: listener.dial}})))

		trickle := func(pause time.Duration) io.Reader {
			body, w := io.Pipe()
			time.AfterFunc(time.Hour/2, func() { body.Close() })
			go func() {
				defer w.Close()
				for range 5 {
					time.Sleep(pause)
					_, _ = io.WriteString(w, "x")
				}
			}()
			return body
		}
		sendertest.Want(t, int64(5))(c.Upload(t.Context(), "slow", trickle(20*time.Second)))
		sendertest.WantClass(t, sendertest.Err(c.Upload(t.Context(), "stalled", trickle(40*time.Second))), do.ErrOutcomeUnknown)

		events, err := c.Watch(t.Context(), "quiet")
		must(t, err)
		stopped := make(chan error, 1)
		for _, err = range events {
			if err == nil {
				go func() { stopped <- server.Shutdown(t.Context()) }()
			}
		}
		wantCut(t, err, "shutting down")
		must(t, <-stopped)
	})
}
