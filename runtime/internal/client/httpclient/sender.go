// Package httpclient sends calls over net/http: those of a stub, and the plain
// requests of do.RoundTripper. It keeps net/http from sending either twice.
package httpclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/client"
	"github.com/dogen/dogen/runtime/internal/httpwire"
	"github.com/dogen/dogen/runtime/internal/message"
)

// A Sender sends calls with and without streams.
type Sender interface {
	client.Sender
	client.StreamSender
	io.Closer
}

// NewSender returns a sender to the dispatchers mounted under a base URL. Without
// a client of the user's it has a pool of its own.
func NewSender(baseURL string, users *http.Client) (Sender, error) {
	base, err := url.Parse(baseURL)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" {
		return nil, errors.New("the URL given to do.HTTP is not of the form http://host:port/base or https://host/base")
	}
	base.Path, base.RawPath = strings.TrimRight(base.Path, "/"), strings.TrimRight(base.RawPath, "/")

	s := &sender{base: *base}
	if users == nil {
		s.pool = newPool()
		s.roundTrip, s.peer = s.pool.RoundTrip, newPeer(s.pool, base)
		s.uploads = newUploader(base)
	} else {
		direct := *users
		if direct.Transport == nil {
			direct.Transport = http.DefaultTransport
		}
		direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		s.roundTrip, s.peer = direct.Do, newPeer(direct.Transport, base)
	}
	return s, nil
}

func newPool() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 5 * time.Second, KeepAlive: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 1024,
		// A server that closes an idle connection just as we write to it puts a call
		// in doubt, so close first. Load balancers commonly wait 60s.
		IdleConnTimeout:    50 * time.Second,
		DisableCompression: true,
		// Pings find a dead connection even if no call on it has a deadline.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 5 * time.Second, PingTimeout: 10 * time.Second},
	}
}

type sender struct {
	base      url.URL
	roundTrip func(*http.Request) (*http.Response, error)
	peer      *peer
	pool      *http.Transport // nil with the user's client
	uploads   *sender         // the same
}

func (s *sender) Close() error {
	if s.pool != nil {
		s.pool.CloseIdleConnections()
		s.uploads.pool.CloseIdleConnections()
	}
	return nil
}

func (s *sender) Send(ctx context.Context, a message.Attempt) (message.Reply, error) {
	var trip trip
	request := s.newRequest(&a)
	response, err := s.exchange(ctx, &request, &trip)
	if err != nil {
		return message.Reply{}, err
	}
	return readReply(response, a.MaxReplyBytes, &trip)
}

func (s *sender) newRequest(a *message.Attempt) http.Request {
	target, path := s.base, "/"+a.Service+"/"+a.Method
	if target.Path += path; target.RawPath != "" {
		target.RawPath += (&url.URL{Path: path}).EscapedPath()
	}
	header := make(http.Header, len(a.Header))
	maps.Copy(header, a.Header)
	header["Content-Type"] = httpwire.ValueJSON
	httpwire.WriteAttempt(a, header)

	// net/http sends a request again by itself if it can get the body again, or if
	// there is none. So GetBody stays nil, and the body is {} at the least.
	request := http.Request{
		Method: http.MethodPost, URL: &target, Header: header,
		Body: io.NopCloser(bytes.NewReader(a.Body)), ContentLength: int64(len(a.Body)),
	}
	if user := target.User; user != nil && header["Authorization"] == nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	return request
}

// exchange sends a request, and waits for the response to begin.
func (s *sender) exchange(ctx context.Context, request *http.Request, trip *trip) (*http.Response, error) {
	ctx, err := trip.begin(ctx, s.peer)
	if err != nil {
		return nil, err
	}
	response, err := s.roundTrip(request.WithContext(ctx))
	if err != nil {
		if wrapped, ok := err.(*url.Error); ok { //nolint:errorlint // the client's own wrapper, whose URL may hold a secret
			err = wrapped.Err
		}
		return nil, trip.failed(err)
	}
	trip.answered()
	return response, nil
}

// readReply reads a whole reply, whose body may have limit bytes.
func readReply(response *http.Response, limit int, trip *trip) (reply message.Reply, err error) {
	defer response.Body.Close()
	reply = message.Reply{Status: response.StatusCode, Foreign: response.Header[wire.HeaderMarker] == nil}
	if reply.Status != http.StatusOK {
		reply.RetryAfter = wire.RetryAfter(response.Header)
	}
	if reply.Foreign {
		return reply, nil
	}
	reply.Replayed = response.Header[wire.HeaderReplayed] != nil
	if reply.Body, err = httpwire.ReadBody(response.Body, response.ContentLength, limit); err != nil {
		return message.Reply{}, fmt.Errorf("the reply broke off: %w", err)
	}
	if reply.BlamesReplica() {
		trip.refused(response)
	}
	return reply, nil
}
