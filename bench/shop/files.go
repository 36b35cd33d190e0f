package shop

import (
	"context"
	"io"
)

// Files moves streams of bytes.
//
//do:retry
type Files interface {
	Upload(ctx context.Context, body io.Reader) (int64, error)
	Download(ctx context.Context, size int64) (io.ReadCloser, error)
}
