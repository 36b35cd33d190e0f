// Package files is a service with streams, for tests of clients. The name in each call says
// how its stream behaves.
package files

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"testing/iotest"
)

//go:generate go tool dogen

// ErrGone ends a stream that is named "fails".
var ErrGone = errors.New("gone")

// Files has each kind of stream.
//
//do:retry
type Files interface {
	// Upload returns the SHA-256 of the body, in hex.
	//
	//do:retry replay=result
	Upload(ctx context.Context, name string, body io.Reader) (string, error)

	// Download sends a line of text n times.
	//
	//do:retryable
	Download(ctx context.Context, name string, n int) (kind string, body io.ReadCloser, err error)

	// Watch counts three numbers from first. A stream named "endless" goes on.
	//
	//do:retryable
	Watch(ctx context.Context, name string, first int64) (iter.Seq2[int64, error], error)
}

// Impl implements [Files].
type Impl struct {
	// Ended is told when a stream of Watch that is named "endless" has ended.
	Ended func()
}

// Upload implements [Files].
func (Impl) Upload(_ context.Context, _ string, body io.Reader) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, body)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

// Download implements [Files].
func (Impl) Download(_ context.Context, name string, n int) (string, io.ReadCloser, error) {
	var body io.Reader = strings.NewReader(strings.Repeat("{\"end\":true}\n", n))
	if name == "fails" {
		body = io.MultiReader(body, iotest.ErrReader(ErrGone))
	}
	return "text", io.NopCloser(body), nil
}

// Watch implements [Files].
func (f Impl) Watch(_ context.Context, name string, first int64) (iter.Seq2[int64, error], error) {
	return func(yield func(int64, error) bool) {
		if name == "endless" {
			defer f.Ended()
		}
		for n := first; n < first+3 || name == "endless"; n++ {
			if !yield(n, nil) {
				return
			}
		}
		if name == "fails" {
			yield(0, ErrGone)
		}
	}, nil
}
