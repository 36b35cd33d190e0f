package streamtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
)

func randomBytes(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestWholeStreams(t *testing.T) {
	onEachTransport(t, func(t *testing.T, connect connect) {
		var stored bytes.Buffer
		c := NewFilesClient(connect(files{
			upload:   func(_ context.Context, body io.Reader) (int64, error) { return stored.ReadFrom(body) },
			download: func(context.Context) io.ReadCloser { return io.NopCloser(&stored) },
			watch:    count(3, nil),
		}.dispatcher()))
		for _, size := range []int{0, 1, 1<<20 + 1} {
			data := randomBytes(size)
			sendertest.Want(t, int64(size))(c.Upload(t.Context(), "a", bytes.NewReader(data)))
			beside, body, err := c.Download(t.Context(), "a")
			must(t, err)
			equal(t, "the other result", beside, 7)
			got, err := io.ReadAll(body)
			must(t, errors.Join(err, body.Close()))
			equal(t, "the same bytes", bytes.Equal(got, data), true)
		}

		events, err := c.Watch(t.Context(), "a")
		items, err := collect(events, err)
		must(t, err)
		equal(t, "items", len(items), 3)
		equal(t, "the last item", items[2], Event{2, "a\n\"line\""})
		if items, err = collect(events, nil); len(items) > 0 || err == nil {
			t.Fatalf("a second range gave %v, %v", items, err)
		}
	})
}

func TestBothDirectionsAtOnce(t *testing.T) {
	onEachTransport(t, func(t *testing.T, connect connect) {
		in, w := io.Pipe()
		out, err := NewFilesClient(connect(files{}.dispatcher())).Echo(t.Context(), in)
		must(t, err)
		defer out.Close()
		for _, word := range []string{"ping", "pong"} {
			_, _ = io.WriteString(w, word)
			got := make([]byte, 4)
			must(t, sendertest.Err(io.ReadFull(out, got)))
			equal(t, "echo", string(got), word)
		}
		w.Close()
		sendertest.Want(t, int64(0))(io.Copy(io.Discard, out))
	})
}

func TestErrorsInMidStream(t *testing.T) {
	onEachTransport(t, func(t *testing.T, connect connect) {
		full := fmt.Errorf("disk: %w", ErrFull)
		c := NewFilesClient(connect(files{
			download: func(context.Context) io.ReadCloser {
				return io.NopCloser(io.MultiReader(strings.NewReader("ab"), iotest.ErrReader(full)))
			},
			watch: count(2, full),
		}.dispatcher()))
		_, _, atOpen := c.Download(t.Context(), "full")
		_, body, err := c.Download(t.Context(), "a")
		must(t, err)
		got, ofBytes := io.ReadAll(body)
		items, ofItems := collect(c.Watch(t.Context(), "a"))
		equal(t, "what came first", len(got)+len(items), 4)
		for _, err := range []error{atOpen, ofBytes, ofItems} {
			if !errors.Is(err, ErrFull) || errors.Is(err, do.ErrOutcomeUnknown) {
				t.Errorf("got %v, want the declared error", err)
			}
		}

		for want, watch := range map[string]func(context.Context, func(Event, error) bool){
			"panicked":       func(context.Context, func(Event, error) bool) { panic("oops") },
			"cannot be sent": func(_ context.Context, yield func(Event, error) bool) { yield(Event{Text: "\xff"}, nil) },
		} {
			_, err = collect(NewFilesClient(connect(files{watch: watch}.dispatcher())).Watch(t.Context(), "a"))
			wantCut(t, err, want)
		}
	})
}

func wantCut(t *testing.T, err error, text string) {
	t.Helper()
	sendertest.WantClass(t, err, do.ErrOutcomeUnknown, do.ErrStreamCut)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %q and no EOF", err, text)
	}
}

func TestLeavingEndsTheServersSide(t *testing.T) {
	onEachTransport(t, func(t *testing.T, connect connect) {
		ended, closed := make(chan struct{}), make(chan struct{})
		c := NewFilesClient(connect(files{
			download: func(context.Context) io.ReadCloser { return closeSignal{zeros{}, closed} },
			watch: func(ctx context.Context, yield func(Event, error) bool) {
				yield(Event{}, nil)
				<-ctx.Done()
				ended <- struct{}{}
			},
		}.dispatcher()))

		events, err := c.Watch(t.Context(), "break")
		must(t, err)
		for range events {
			break
		}
		<-ended

		ctx, cancel := context.WithCancel(t.Context())
		events, err = c.Watch(ctx, "cancel")
		cancel()
		<-ended
		_, err = collect(events, err)
		sendertest.WantClass(t, err, do.ErrOutcomeUnknown, context.Canceled)

		_, body, err := c.Download(t.Context(), "close")
		must(t, err)
		must(t, body.Close())
		<-closed
	})
}

func TestAnUploadThatIsGivenUp(t *testing.T) {
	onEachTransport(t, func(t *testing.T, connect connect) {
		began, saw := make(chan struct{}), make(chan error)
		c := NewFilesClient(connect(files{upload: func(_ context.Context, body io.Reader) (int64, error) {
			began <- struct{}{}
			n, err := io.Copy(io.Discard, body)
			go func() { saw <- err }()
			return n, nil // which must not pass for success
		}}.dispatcher()))
		for _, reason := range []error{io.ErrUnexpectedEOF, context.Canceled} {
			ctx, cancel := context.WithCancel(t.Context())
			source, w := io.Pipe()
			go func() {
				_, _ = io.WriteString(w, "half")
				if <-began; errors.Is(reason, context.Canceled) {
					cancel() // while the source is blocked
				} else {
					w.CloseWithError(reason)
				}
			}()
			_, err := c.Upload(ctx, "a", source)
			sendertest.WantClass(t, err, do.ErrOutcomeUnknown, reason)
			equal(t, "the method was told", errors.Is(<-saw, do.ErrStreamCut), true)
			cancel()
			w.Close()
		}
	})
}

func TestAnAnswerBeforeTheUploadEnds(t *testing.T) {
	onEachTransport(t, func(t *testing.T, connect connect) {
		c := NewFilesClient(connect(files{upload: func(context.Context, io.Reader) (int64, error) { return 0, ErrFull }}.dispatcher()))
		ctx := do.WithKey(t.Context(), "k")
		_, err := c.Upload(ctx, "a", zeros{})
		equal(t, fmt.Sprint(err), errors.Is(err, ErrFull), true)
		_, err = c.Upload(ctx, "a", zeros{})
		sendertest.WantClass(t, err, do.ErrOutcomeUnknown, do.ErrReplayed)
	})
}

func TestShutdownEndsStreams(t *testing.T) {
	onEachTransport(t, func(t *testing.T, connect connect) {
		began := make(chan struct{})
		d := files{
			upload: func(_ context.Context, body io.Reader) (int64, error) {
				close(began)
				return io.Copy(io.Discard, body)
			},
			download: func(context.Context) io.ReadCloser { return io.NopCloser(zeros{}) },
			watch:    func(ctx context.Context, _ func(Event, error) bool) { <-ctx.Done() },
		}.dispatcher()
		c := NewFilesClient(connect(d))
		events, err := c.Watch(t.Context(), "quiet")
		must(t, err)
		stalled, w := io.Pipe()
		defer w.Close()
		uploaded := make(chan error)
		go func() { uploaded <- sendertest.Err(c.Upload(t.Context(), "a", stalled)) }()
		<-began
		_, unread, err := c.Download(t.Context(), "a")
		must(t, err)

		must(t, d.Shutdown(t.Context()))
		wantCut(t, sendertest.Err(collect(events, nil)), "")
		wantCut(t, sendertest.Err(io.Copy(io.Discard, unread)), "")
		sendertest.WantClass(t, <-uploaded, do.ErrOutcomeUnknown)
	})
}

func TestTheSizeLimit(t *testing.T) {
	onEachTransport(t, func(t *testing.T, connect connect) {
		const limit, text = 100_000, "do.MaxStreamBytes"
		f := files{download: func(context.Context) io.ReadCloser { return io.NopCloser(zeros{}) }}
		strictServer := NewFilesClient(connect(f.dispatcher(do.MaxStreamBytes(limit))))
		strictCaller := NewFilesClient(connect(f.dispatcher(), do.MaxStreamBytes(limit)))
		for _, c := range []*FilesClient{strictServer, strictCaller} {
			sendertest.Want(t, int64(limit))(c.Upload(t.Context(), "a", io.LimitReader(zeros{}, limit)))
			_, err := c.Put(t.Context(), "a", io.LimitReader(zeros{}, limit+1))
			sendertest.WantClass(t, err, do.ErrOutcomeUnknown)
			equal(t, err.Error(), strings.Contains(err.Error(), text), true)
			_, body, err := c.Download(t.Context(), "a")
			must(t, err)
			wantCut(t, sendertest.Err(io.Copy(io.Discard, body)), text)
		}
		_, err := strictCaller.Upload(t.Context(), "a", bytes.NewReader(make([]byte, limit+1)))
		sendertest.WantClass(t, err, do.ErrNotRun)
	})
}
