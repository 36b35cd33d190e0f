package streamtest

import (
	"context"
	"fmt"
	"io"
	"iter"
	"log"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// Archive keeps files, and says when one arrives.
//
//do:retry
type Archive interface {
	//do:retryable
	Upload(ctx context.Context, name string, body io.Reader) (int64, error)
	//do:retryable
	Download(ctx context.Context, name string) (io.ReadCloser, error)
	//do:retryable
	Watch(ctx context.Context) (iter.Seq2[string, error], error)
}

type archive struct {
	dir      string
	watchers sync.Map // of chan string
}

func (a *archive) Upload(_ context.Context, name string, body io.Reader) (int64, error) {
	draft, err := os.CreateTemp(a.dir, "draft")
	if err != nil {
		return 0, err
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	n, err := io.Copy(draft, body)
	if err != nil {
		return 0, err // the upload was cut, so keep none of it
	}
	if err := draft.Close(); err != nil {
		return 0, err
	}
	if err := os.Rename(draft.Name(), filepath.Join(a.dir, filepath.Base(name))); err != nil {
		return 0, err
	}
	a.announce(name)
	return n, nil
}

func (a *archive) announce(name string) {
	for watcher := range a.watchers.Range {
		select {
		case watcher.(chan string) <- name:
		default: // this watcher is too slow, and misses the name
		}
	}
}

func (a *archive) Download(_ context.Context, name string) (io.ReadCloser, error) {
	return os.Open(filepath.Join(a.dir, filepath.Base(name)))
}

func (a *archive) Watch(ctx context.Context) (iter.Seq2[string, error], error) {
	names := make(chan string, 100)
	a.watchers.Store(names, nil)
	return func(yield func(string, error) bool) {
		defer a.watchers.Delete(names)
		for {
			select {
			case name := <-names:
				if !yield(name, nil) {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}, nil
}

func Example() {
	dir, err := os.MkdirTemp("", "archive")
	if err == nil {
		defer os.RemoveAll(dir)
		err = useArchive(context.Background(), NewArchiveClient(do.InProcess(NewArchiveDispatcher(&archive{dir: dir}, ledger.NewMemory()))))
	}
	if err != nil {
		log.Print(err)
	}
	// Output:
	// hello
	// notes.txt has arrived
}

func useArchive(ctx context.Context, client Archive) error {
	names, err := client.Watch(ctx)
	if err != nil {
		return err
	}
	if _, err := client.Upload(ctx, "notes.txt", strings.NewReader("hello\n")); err != nil {
		return err
	}
	body, err := client.Download(ctx, "notes.txt")
	if err != nil {
		return err
	}
	defer body.Close()
	if _, err := io.Copy(os.Stdout, body); err != nil {
		return err
	}
	for name, err := range names {
		if err != nil {
			return err
		}
		fmt.Println(name, "has arrived")
		break // which ends the server's side too
	}
	return nil
}
