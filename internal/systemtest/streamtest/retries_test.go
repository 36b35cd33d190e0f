package streamtest

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dotest"
)

func TestWhenAnUploadIsSentAgain(t *testing.T) {
	for name, c := range map[string]struct {
		fault             dotest.Fault
		seeks, retryable  bool
		sends, wholeReads int
		want              error
	}{
		"refused, and unread":          {dotest.Refuse, false, false, 2, 1, nil},
		"dropped, and unread":          {dotest.DropRequest, false, false, 2, 1, nil},
		"read, and cannot seek":        {dotest.LoseReply, false, true, 1, 1, do.ErrOutcomeUnknown},
		"read, and claimed":            {dotest.LoseReply, true, false, 2, 1, do.ErrReplayed},
		"read, and its outcome stored": {dotest.LoseReply, true, true, 2, 1, nil},
		"duplicated":                   {dotest.Duplicate, false, true, 1, 1, nil},
		"cut, and claimed":             {dotest.CutStream, true, false, 2, 0, do.ErrReplayed},
		"cut, and retryable":           {dotest.CutStream, true, true, 2, 1, nil},
	} {
		t.Run(name, func(t *testing.T) {
			fakeclock.Test(t, func(t *testing.T) {
				var wholeReads int
				link := dotest.NewLink(func() *do.Dispatcher {
					return files{upload: func(_ context.Context, body io.Reader) (int64, error) {
						data, err := io.ReadAll(body)
						if err == nil && string(data) == "hello" {
							wholeReads++
						}
						return int64(len(data)), err
					}}.dispatcher()
				})
				time.Sleep(time.Second) // a ledger cannot vouch for the instant at which it began
				link.Inject(c.fault)
				var body io.Reader = strings.NewReader("..hello")
				_, _ = io.CopyN(io.Discard, body, 2) // a retry goes back to here
				if !c.seeks {
					body = unseekable{body}
				}
				call := NewFilesClient(link.Transport()).Upload
				if c.retryable {
					call = NewFilesClient(link.Transport()).Put
				}
				n, err := call(t.Context(), "a", body)
				if !errors.Is(err, c.want) || err == nil && n != 5 {
					t.Fatalf("got %d, %v; want %v", n, err, c.want)
				}
				equal(t, "sends", link.Sends(), c.sends)
				equal(t, "whole reads", wholeReads, c.wholeReads)
				if err != nil && c.sends == 1 {
					equal(t, "gave up", sendertest.WantFailure(t, err, "", 1), "upload")
				}
			})
		})
	}
}

func TestOnlyTheOpeningIsRetried(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		link := dotest.NewLink(func() *do.Dispatcher {
			return files{watch: count(3, nil), download: func(context.Context) io.ReadCloser { return io.NopCloser(strings.NewReader("hello")) }}.dispatcher()
		})
		c := NewFilesClient(link.Transport())
		link.Inject(dotest.LoseReply, dotest.Restart, dotest.CutStream)
		_, body, err := c.Download(t.Context(), "a")
		must(t, err)
		got, err := io.ReadAll(body)
		wantCut(t, err, "before its last frame")
		equal(t, "bytes", string(got), "h")
		equal(t, "sends", link.Sends(), 3)

		link.Inject(dotest.Refuse, dotest.CutStream, dotest.LoseReply)
		items, err := collect(c.Watch(t.Context(), "a"))
		wantCut(t, err, "")
		equal(t, "items", len(items), 1)
		sendertest.WantClass(t, sendertest.Err(c.Watch(t.Context(), "a")), do.ErrOutcomeUnknown, do.ErrReplayed)
	})
}

func TestAnUploadIsSettledAndRedoneWhole(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		link := dotest.NewLink(func() *do.Dispatcher { return files{}.dispatcher() })
		link.Inject(dotest.DropRequest)
		c := NewFilesClient(link.Transport(), do.MaxRetries(0))
		_, err := c.Upload(t.Context(), "a", strings.NewReader("hello"))
		_, err = NewFilesSettler(link.Transport()).Upload(t.Context(), do.TicketOf(err))
		sendertest.WantClass(t, err, do.ErrNotRun)
		redo := do.Redo(t.Context(), do.TicketOf(err))

		halfRead := strings.NewReader("hello")
		_, err = halfRead.ReadByte()
		must(t, err)
		for _, rest := range []io.Reader{halfRead, io.MultiReader(halfRead)} {
			sendertest.WantFailure(t, sendertest.Err(c.Upload(redo, "a", rest)), "", 0)
		}
		sendertest.Want(t, int64(5))(c.Upload(redo, "a", strings.NewReader("hello")))
	})
}

func TestAFailedUploadLeavesItsReaderWhereItBegan(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		link := dotest.NewLink(func() *do.Dispatcher { return files{}.dispatcher() })
		link.Inject(dotest.LoseReply)
		body := strings.NewReader("hello")
		_, err := NewFilesClient(link.Transport(), do.MaxRetries(0)).Upload(t.Context(), "a", body)
		sendertest.WantClass(t, err, do.ErrOutcomeUnknown)
		equal(t, "unread bytes", body.Len(), 5)

		f := files{upload: func(_ context.Context, body io.Reader) (int64, error) {
			n, _ := io.Copy(io.Discard, body)
			return n, errors.New("the disk is full")
		}}
		if _, err = NewFilesClient(do.InProcess(f.dispatcher())).Upload(t.Context(), "a", body); err == nil {
			t.Fatal("the method's error is lost")
		}
		equal(t, "unread bytes after the method's own error", body.Len(), 5)
	})
}

// slowly is a source whose every read takes a second.
type slowly struct{ io.ReaderAt }

func (s slowly) ReadAt(p []byte, offset int64) (int, error) {
	time.Sleep(time.Second)
	return s.ReaderAt.ReadAt(p, offset)
}

func TestAReadThatIsLeftBehindTakesNoBytesFromTheNextCall(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		c, body := NewFilesClient(do.InProcess(files{}.dispatcher())), io.NewSectionReader(slowly{strings.NewReader("hello")}, 0, 5)
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		sendertest.WantClass(t, sendertest.Err(c.Put(ctx, "a", body)), do.ErrOutcomeUnknown)
		time.Sleep(100 * time.Millisecond)
		sendertest.Want(t, int64(5))(c.Put(t.Context(), "a", body))
		offset, _ := body.Seek(0, io.SeekCurrent)
		equal(t, "the offset, which two reads of the same bytes would double", offset, 5)
	})
}

func TestTheAttemptTimeoutSparesAStreamThatMoves(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		f := files{watch: func(_ context.Context, yield func(Event, error) bool) {
			time.Sleep(time.Hour)
			yield(Event{}, nil)
		}}
		c := NewFilesClient(do.InProcess(f.dispatcher()), do.AttemptTimeout(time.Second), do.MaxRetries(0))
		slow, w := io.Pipe()
		time.AfterFunc(time.Hour, func() { w.Close() })
		sendertest.Want(t, int64(0))(c.Upload(t.Context(), "a", slow))
		must(t, sendertest.Err(collect(c.Watch(t.Context(), "a"))))

		f.upload = func(context.Context, io.Reader) (int64, error) {
			time.Sleep(time.Minute)
			return 0, nil
		}
		c = NewFilesClient(do.InProcess(f.dispatcher()), do.AttemptTimeout(time.Second), do.MaxRetries(0))
		sendertest.WantClass(t, sendertest.Err(c.Upload(t.Context(), "a", zeros{})), do.ErrOutcomeUnknown, context.DeadlineExceeded)
		time.Sleep(time.Minute)
	})
}

func TestASlowReaderSlowsTheWriterAndObserversWait(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		var made, ends atomic.Int64
		var served, called string
		observer := do.WithObserver(do.Observer{
			Call: func(ctx context.Context, _ do.CallInfo) (context.Context, func(do.CallResult)) {
				return ctx, func(r do.CallResult) { called = r.Err.Error(); ends.Add(1) }
			},
			Serve: func(ctx context.Context, info do.ServeInfo) (context.Context, func(do.ServeResult)) {
				return ctx, func(r do.ServeResult) { served = info.Method + " " + r.Code; ends.Add(1) }
			},
		})
		d := files{watch: func(ctx context.Context, yield func(Event, error) bool) {
			count(1000, ErrFull)(ctx, func(e Event, err error) bool { return made.Add(1) > 0 && yield(e, err) })
		}}.dispatcher(observer)
		events, err := NewFilesClient(do.InProcess(d, observer)).Watch(t.Context(), "a")
		synctest.Wait()
		if made.Load() > 2 || ends.Load() > 0 {
			t.Fatalf("before any read, %d items were made and %d observers were done", made.Load(), ends.Load())
		}
		items, _ := collect(events, err)
		synctest.Wait()
		equal(t, "items", len(items), 1000)
		equal(t, "what observers saw", called+", "+served, "full, Watch method_error")
	})
}

type sendFunc func(context.Context, *do.Attempt) (*do.Reply, error)

func (f sendFunc) Send(ctx context.Context, a *do.Attempt) (*do.Reply, error) { return f(ctx, a) }

func TestASenderOfTheUsersCarriesNoStream(t *testing.T) {
	_, err := NewFilesClient(do.NewTransport(sendFunc(func(context.Context, *do.Attempt) (*do.Reply, error) {
		t.Error("the call was sent")
		return nil, io.EOF
	}))).Watch(t.Context(), "a")
	sendertest.WantClass(t, err, do.ErrNotRun)
	equal(t, err.Error(), strings.Contains(err.Error(), "a do.Sender cannot carry"), true)
}
