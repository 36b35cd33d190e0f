package streamtest

import (
	"context"
	"io"
	"iter"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

type room struct {
	posts   int
	watcher chan string
	closes  *int
}

func (r *room) Post(_ context.Context, text string) error {
	if r.posts++; text == "panic" {
		panic(text)
	}
	if r.watcher != nil {
		r.watcher <- text
	}
	return nil
}

func (r *room) Attach(_ context.Context, body io.Reader) (int, error) {
	_, err := io.Copy(io.Discard, body)
	return r.posts, err
}

func (r *room) Watch(ctx context.Context) (iter.Seq2[string, error], error) {
	posts := make(chan string, 1)
	r.watcher = posts
	return func(yield func(string, error) bool) {
		for ctx.Err() == nil {
			select {
			case text := <-posts:
				yield(text, nil)
			case <-ctx.Done():
			}
		}
	}, nil
}

func (r *room) Close() error {
	*r.closes++
	return nil
}

func TestAStreamDoesNotHoldTheTurn(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		var closes int
		d := NewRoomObjects(func(context.Context, string) (Room, error) { return &room{closes: &closes}, nil }, ledger.NewMemory(), quiet)
		c := NewRoomNamespace(do.InProcess(d)).GetByName("lobby")
		attach := func(wantErr bool) *io.PipeWriter {
			body, w := io.Pipe()
			go func() {
				if posts, err := c.Attach(t.Context(), body); (err != nil) != wantErr || err == nil && posts != 1 {
					t.Errorf("Attach returned %d, %v", posts, err)
				}
			}()
			synctest.Wait()
			return w
		}
		posts, err := c.Watch(t.Context())
		must(t, err)
		next, stop := iter.Pull2(posts)
		defer stop()
		time.Sleep(time.Hour)
		equal(t, "closes of a room that is watched", closes, 0)

		w := attach(false)
		must(t, c.Post(t.Context(), "hi"))
		text, err, _ := next()
		sendertest.Want(t, "hi")(text, err)
		w.Close()
		synctest.Wait()

		w = attach(true)
		sendertest.WantClass(t, c.Post(t.Context(), "panic"), do.ErrOutcomeUnknown)
		w.Close()
		_, err, _ = next()
		wantCut(t, err, "the object was closed")

		must(t, c.Post(t.Context(), "again"))
		time.Sleep(time.Hour)
		synctest.Wait()
		equal(t, "closes once the streams have ended", closes, 2)
	})
}

func TestTheDuplicateOfAnUploadWaitsWithoutTheTurn(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		d := NewRoomObjects(func(context.Context, string) (Room, error) { return &room{closes: new(int)}, nil }, ledger.NewMemory(), quiet)
		c, keyed := NewRoomNamespace(do.InProcess(d)).GetByName("a"), do.WithKey(t.Context(), "k")
		slow, w := io.Pipe()
		var calls sync.WaitGroup
		calls.Go(func() { sendertest.Want(t, 1)(c.Attach(keyed, slow)) })
		synctest.Wait()
		calls.Go(func() { sendertest.Want(t, 1)(c.Attach(keyed, nil)) })
		synctest.Wait()
		must(t, c.Post(t.Context(), "hello"))
		must(t, w.Close())
		calls.Wait()
		must(t, d.Shutdown(t.Context()))
	})
}
