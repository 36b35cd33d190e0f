package streamtest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/dogen/dogen/runtime/do"
)

// cutConn breaks after it has carried so many bytes.
type cutConn struct {
	net.Conn
	up, down *io.LimitedReader
}

func (c cutConn) Read(p []byte) (int, error) { return c.down.Read(p) }

func (c cutConn) Write(p []byte) (int, error) {
	c.up.R = bytes.NewReader(p)
	n, err := io.Copy(c.Conn, c.up)
	if int(n) < len(p) {
		return int(n), errors.Join(net.ErrClosed, c.Close())
	}
	return int(n), err
}

// A cutter cuts the next request after up bytes, and its response after down.
type cutter struct{ up, down atomic.Int64 }

const uncut = 1 << 40

// connections returns a transport whose connections break.
func (c *cutter) connections(_ *testing.T, server string) *do.Transport {
	dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		return cutConn{conn, &io.LimitedReader{N: c.up.Swap(uncut)}, &io.LimitedReader{R: conn, N: c.down.Swap(uncut)}}, err
	}
	return do.HTTP(server, do.WithHTTPClient(&http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}))
}

// proxy returns a transport through a proxy that ends bodies early, and cleanly.
func (c *cutter) proxy(t *testing.T, server string) *do.Transport {
	target, err := url.Parse(server)
	must(t, err)
	limit := func(body io.ReadCloser, n *atomic.Int64) io.ReadCloser {
		return struct {
			io.Reader
			io.Closer
		}{io.LimitReader(body, n.Swap(uncut)), body}
	}
	return do.HTTP(serve(t, &httputil.ReverseProxy{
		Transport: &http.Transport{DisableKeepAlives: true},
		ErrorLog:  log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Body = limit(r.Out.Body, &c.up)
		},
		ModifyResponse: func(r *http.Response) error {
			r.Body = limit(r.Body, &c.down)
			return nil
		},
	}))
}

func TestCutsAtRandomBytes(t *testing.T) {
	// The data looks like frames, so that a reader that lost its place would find an end.
	data := bytes.Repeat([]byte("\n{\"end\":true}\n"), 400)
	const events = 20
	server := serve(t, files{
		upload: func(_ context.Context, body io.Reader) (int64, error) {
			got, err := io.ReadAll(body)
			if err == nil && !bytes.Equal(got, data) || err != nil && !errors.Is(err, do.ErrStreamCut) {
				t.Errorf("the method read %d bytes, and then %v", len(got), err)
			}
			return int64(len(got)), nil
		},
		download: func(context.Context) io.ReadCloser { return io.NopCloser(bytes.NewReader(data)) },
		watch:    count(events, nil),
	}.dispatcher())

	// Each call reports how much of its stream arrived, and how much there is.
	calls := map[string]func(*FilesClient) (got, whole int, err error){
		"up": func(c *FilesClient) (int, int, error) {
			n, err := c.Put(t.Context(), "a", bytes.NewReader(data))
			return int(n), len(data), err
		},
		"up, unseekable": func(c *FilesClient) (int, int, error) {
			n, err := c.Upload(t.Context(), "a", unseekable{bytes.NewReader(data)})
			return int(n), len(data), err
		},
		"down": func(c *FilesClient) (int, int, error) {
			var got []byte
			_, body, err := c.Download(t.Context(), "a")
			if err == nil {
				got, err = io.ReadAll(body)
			}
			if !bytes.HasPrefix(data, got) {
				t.Error("other bytes arrived than were sent")
			}
			return len(got), len(data), err
		},
		"items": func(c *FilesClient) (int, int, error) {
			items, err := collect(c.Watch(t.Context(), "a"))
			for i, item := range items {
				if item.N != i {
					t.Errorf("item %d arrived at %d", item.N, i)
				}
			}
			return len(items), events, err
		},
	}
	for kind, connect := range map[string]func(*cutter, *testing.T, string) *do.Transport{"broken": (*cutter).connections, "clean": (*cutter).proxy} {
		for name, call := range calls {
			t.Run(kind+"/"+name, func(t *testing.T) {
				var c cutter
				transport, random := connect(&c, t, server), rand.New(rand.NewPCG(1, 2))
				defer transport.Close()
				cut, size := &c.down, int64(len(data))
				if name == "items" {
					size = 40 * events
				} else if name != "down" {
					cut = &c.up
				}
				var failures, successes int
				for i := range 150 {
					c.up.Store(uncut)
					c.down.Store(uncut)
					at := random.Int64N(size + 600)
					if i%2 == 0 {
						at = size + random.Int64N(600) // around the last frame
					}
					cut.Store(at)
					switch got, whole, err := call(NewFilesClient(transport)); {
					case err == nil && got == whole:
						successes++
					case errors.Is(err, do.ErrOutcomeUnknown) || errors.Is(err, do.ErrNotRun):
						failures++
					default:
						t.Fatalf("cut at %d: %d of %d arrived, and then %v", at, got, whole, err)
					}
				}
				if successes == 0 || failures == 0 && name != "up" { // which is retried
					t.Fatalf("%d calls succeeded and %d failed; the cuts miss", successes, failures)
				}
			})
		}
	}
}
