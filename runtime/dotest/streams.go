package dotest

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/inprocess"
)

// roundTrip is Send for a call with a stream.
func (l *Link) roundTrip(r *http.Request) (*http.Response, error) {
	fault, d := l.next()
	if err := fault.beforeServer(); err != nil {
		return nil, err
	}
	r = r.Clone(r.Context())
	uploads := r.Header.Get("Content-Type") == wire.TypeStream
	switch {
	case fault == CutStream && uploads:
		r.Body = cutAfterFirstFrame(r.Body)
	case fault == Duplicate:
		body, err := io.ReadAll(r.Body) // as a proxy must, to send it again
		if err != nil {
			return nil, err
		}
		first := r.Clone(r.Context())
		first.Body, r.Body = io.NopCloser(bytes.NewReader(body)), io.NopCloser(bytes.NewReader(body))
		response, err := inprocess.RoundTrip(d, first)
		if err != nil {
			return nil, err
		}
		response.Body.Close()
	}
	response, err := inprocess.RoundTrip(d, r)
	if err != nil {
		return nil, err
	}
	if err = l.afterServer(fault); fault == CutStream && uploads {
		err = errors.New("dotest: the upload was cut")
	}
	if err != nil {
		response.Body.Close()
		return nil, err
	}
	if fault == CutStream && response.Header.Get("Content-Type") == wire.TypeStream {
		response.Body = cutAfterFirstFrame(response.Body)
	}
	return response, nil
}

// cutAfterFirstFrame ends a stream cleanly after its first item, or the first of its bytes.
func cutAfterFirstFrame(body io.ReadCloser) io.ReadCloser {
	cut, w := io.Pipe()
	go func() {
		defer w.Close()
		defer body.Close()
		lines := bufio.NewReader(body)
		line, _ := lines.ReadBytes('\n') // any error cuts the stream too
		_, _ = w.Write(line)
		for line = []byte("\n"); string(line) == "\n"; {
			line, _ = lines.ReadBytes('\n')
		}
		switch {
		case bytes.HasPrefix(line, []byte(`{"item":`)):
			_, _ = w.Write(line)
		case bytes.HasPrefix(line, []byte(`{"bytes":`)):
			_, _ = io.Copy(w, io.MultiReader(bytes.NewReader(line), io.LimitReader(lines, 1)))
		}
	}()
	return struct {
		io.Reader
		io.Closer
	}{cut, closers{cut, body}}
}

type closers [2]io.Closer

func (c closers) Close() error { return errors.Join(c[0].Close(), c[1].Close()) }
