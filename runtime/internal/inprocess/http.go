package inprocess

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"
)

// RoundTripFunc makes an [http.RoundTripper] of a function.
type RoundTripFunc func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f RoundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

var errHungUp = errors.New("the connection is closed")

// RoundTrip is [Serve] for a request whose bodies are streams. They pass through pipes,
// so nothing is buffered.
func RoundTrip(h http.Handler, r *http.Request) (*http.Response, error) {
	requestBody, toServer := io.Pipe()
	responseBody, toCaller := io.Pipe()
	w := &responseWriter{header: http.Header{}, request: toServer, body: toCaller, began: make(chan struct{})}
	conn, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
	hangUp := func() {
		cancel()
		toServer.CloseWithError(errHungUp)
		toCaller.CloseWithError(errHungUp)
	}
	stop := context.AfterFunc(r.Context(), hangUp)
	served := r.WithContext(conn)
	served.Body, served.ProtoMajor = requestBody, 2 // both directions are open at once

	go func() {
		defer r.Body.Close()
		_, err := io.Copy(toServer, r.Body)
		toServer.CloseWithError(err)
	}()
	go func() {
		defer hangUp()
		defer stop()
		h.ServeHTTP(w, served)
		toCaller.Close()
	}()
	select {
	case <-w.began:
	case <-conn.Done():
		if err := context.Cause(r.Context()); err != nil {
			return nil, err
		}
		select {
		case <-w.began:
		default:
			return nil, errors.New("the method ended its goroutine")
		}
	}
	return &http.Response{StatusCode: w.status, Header: w.header, ContentLength: -1, Body: hangUpOnClose{responseBody, hangUp}}, nil
}

type hangUpOnClose struct {
	io.Reader
	hangUp func()
}

func (b hangUpOnClose) Close() error {
	b.hangUp()
	return nil
}

// A responseWriter does as much as a dispatcher asks of one.
type responseWriter struct {
	header        http.Header
	status        int
	began         chan struct{}
	request, body *io.PipeWriter
}

func (w *responseWriter) Header() http.Header         { return w.header }
func (w *responseWriter) Write(p []byte) (int, error) { return w.body.Write(p) }

func (w *responseWriter) WriteHeader(status int) {
	w.status = status
	close(w.began)
}

func (w *responseWriter) SetReadDeadline(t time.Time) error  { return closeAt(w.request, t) }
func (w *responseWriter) SetWriteDeadline(t time.Time) error { return closeAt(w.body, t) }

func closeAt(pipe *io.PipeWriter, t time.Time) error {
	time.AfterFunc(time.Until(t), func() { pipe.CloseWithError(errHungUp) })
	return nil
}
