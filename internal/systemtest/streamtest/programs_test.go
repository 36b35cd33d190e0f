package streamtest

import (
	"bytes"
	"context"
	"io"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
)

func TestThroughNginx(t *testing.T) {
	// With HTTP/1.0 nginx cannot tell a response that broke off from one that ended.
	for name, settings := range map[string]string{
		"as it comes": "",
		"unbuffered":  "proxy_http_version 1.1; proxy_request_buffering off;",
	} {
		t.Run(name, func(t *testing.T) {
			began := make(chan struct{}, 1)
			backend := httptest.NewServer(files{
				upload: func(_ context.Context, body io.Reader) (int64, error) {
					began <- struct{}{}
					return io.Copy(io.Discard, body)
				},
				watch: func(ctx context.Context, yield func(Event, error) bool) {
					yield(Event{}, nil)
					<-ctx.Done()
				},
			}.dispatcher())
			defer backend.Close()
			transport := do.HTTP(testserver.StartNginx(t, "server { listen {{listen}}; location ~ :stream$ { client_max_body_size 0; "+settings+" proxy_pass "+backend.URL+"; } }"))
			defer transport.Close()
			c := NewFilesClient(transport)

			body, w := io.Pipe()
			go func() {
				if settings != "" {
					<-began // the method is running before the upload has ended
				}
				_, _ = io.CopyN(w, zeros{}, 2<<20)
				w.Close()
			}()
			if settings == "" { // nginx spools it to disk, where its worker may not write
				body.Close()
				sendertest.Want(t, int64(2))(c.Upload(t.Context(), "a", strings.NewReader("hi")))
			} else {
				sendertest.Want(t, int64(2<<20))(c.Upload(t.Context(), "a", body))
			}

			events, err := c.Watch(t.Context(), "a")
			must(t, err)
			for _, err = range events { // the item arrives while the stream is open
				backend.CloseClientConnections()
			}
			wantCut(t, err, "")
		})
	}
}

func TestWithCurl(t *testing.T) {
	program := testserver.Program(t, "curl")
	var stored bytes.Buffer
	last := io.EOF
	f := files{
		upload: func(_ context.Context, body io.Reader) (int64, error) { return stored.ReadFrom(body) },
		download: func(context.Context) io.ReadCloser {
			return io.NopCloser(io.MultiReader(&stored, iotest.ErrReader(last)))
		},
		watch: count(1, nil),
	}
	d := f.dispatcher()
	curl := func(path, stdin, contentType string, args ...string) (string, error) {
		server := httptest.NewServer(d)
		defer server.Close()
		cmd := exec.Command(program, append(args, "-sS", "--noproxy", "*", "-X", "POST", "-T", "-", "-H", "Content-Type: "+contentType, server.URL+d.Path()+path)...)
		cmd.Stdin = strings.NewReader(stdin)
		out, err := cmd.Output()
		return string(out), err
	}
	const raw, framed, plain = "application/octet-stream", "application/vnd.dogen.stream", "application/json"
	key := func(k string) []string { return []string{"-H", "Idempotency-Key: " + k} }

	sendertest.Want(t, `{"result":5}`)(curl("Upload:stream", "hello", raw, append(key("1"), "-H", `Do-Args: {"name":"a"}`)...))
	sendertest.Want(t, `{"result":1}`)(curl("Upload:stream", "{}\r\n\r\n{ \"bytes\": 1 }\r\n!\r\n{\"end\":true}\r\n", framed, key("2")...))
	sendertest.Want(t, "hello!"+`{"result":7}`)(curl("Download:stream", "{}", plain, "-w", "%header{Do-Results}"))
	sendertest.Want(t, "{}\n"+`{"item":{"N":0,"Text":"a\n\"line\""}}`+"\n"+`{"end":true}`+"\n")(curl("Watch:stream", "{}", plain, key("3")...))

	last = ErrFull
	if _, err := curl("Download:stream", "{}", plain); err == nil {
		t.Error("curl took a download that failed for a whole one")
	}
	for _, c := range []struct{ path, body, contentType, want string }{
		{"Download", "{}", plain, "is served at Download:stream"},
		{"Nothing:stream", "{}", plain, "unimplemented"},
		{"Put:stream", "{}", plain, "takes an upload"},
		{"Put:stream", "{}\n{\"bytes\":1}\n!", framed, "before its last frame"},
		{"Put:stream", "{}\n{\"bytes\":-1}\n", framed, "holds no bytes"},
	} {
		if out, _ := curl(c.path, c.body, c.contentType, key("4")...); !strings.Contains(out, c.want) {
			t.Errorf("%s: got %s, want %q", c.path, out, c.want)
		}
	}
}
