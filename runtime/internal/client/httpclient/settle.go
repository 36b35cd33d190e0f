package httpclient

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/client"
	"github.com/dogen/dogen/runtime/internal/codec"
	"github.com/dogen/dogen/runtime/internal/httpwire"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// NewSettleRequest returns what do.NewSettleRequest describes.
func NewSettleRequest(ctx context.Context, method, url, text string) (*http.Request, error) {
	t, err := wire.ParseTicket(text)
	if err != nil {
		return nil, err
	}
	// The server is not told the path, which a proxy may rewrite on the way.
	sent := t
	sent.Service, sent.Method, sent.Object = "", "", ""
	r, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(wire.SettleBody(&sent)))
	if err != nil {
		return nil, err
	}
	target := recordTarget(r)
	if err := t.Bind(target.Service, target.Method, target.Object); err != nil {
		return nil, err
	}
	// An empty key is one that no middleware runs, and that no client on the way replaces.
	r.Header = http.Header{"Content-Type": {wire.TypeJSON}, wire.HeaderSettle: {"1"}, wire.HeaderKey: {`""`}}
	return r, nil
}

// recordTarget returns the target by which a middleware names a request's record.
func recordTarget(r *http.Request) message.Target {
	return message.Target{Service: wire.HTTPService, Method: r.Method, Object: cmp.Or(r.URL.EscapedPath(), "/")}
}

// settle makes the attempts of a request that is a settle.
func (f *fetch) settle(ctx context.Context, s *scope.Scope) client.Ending {
	ticket, err := f.settledTicket(s)
	if err != nil {
		e := client.Unsent(err)
		e.InDoubt = true
		return e
	}
	f.retryInDoubt = true
	e := f.transport.Settle(ctx, f.first.Target, f.retry, ticket, func(ctx context.Context, try retry.Try, header http.Header) client.Verdict {
		v := f.exchange(ctx, try, header)
		if v.Kind == retry.Answered && (!v.Replayed || f.response.Header[wire.HeaderHandler] == nil) {
			return client.JudgeUnreadable(fmt.Errorf("HTTP status %d, which is not a stored response of do.Middleware", f.response.StatusCode))
		}
		return v
	})
	if e.Answered {
		e.Ticket = ""
	} else {
		f.discard()
	}
	return e
}

func (f *fetch) settledTicket(s *scope.Scope) (t wire.Ticket, err error) {
	switch {
	case s.Replayed():
		return t, client.ErrInOrchestration
	case f.handled:
		return t, errSettleRedirected
	case f.request.GetBody == nil:
		return t, errors.New("a settle needs a body that can be read again; use do.NewSettleRequest")
	}
	body, err := f.request.GetBody()
	if err != nil {
		return t, err
	}
	defer body.Close()
	document, err := io.ReadAll(body)
	if err == nil {
		t, err = codec.DecodeSettle(document)
	}
	if err != nil {
		return t, err
	}
	target := recordTarget(f.request)
	return t, t.Bind(target.Service, target.Method, target.Object)
}

// prepareRedo gives the request the key of its ticket, if it is a redo.
func (f *fetch) prepareRedo(s *scope.Scope) (err error) {
	if s.Redo != nil && f.handled {
		// The redo has run, and this request is a new one. Every redo with the ticket must give it the same key.
		t, err := wire.ParseTicket(*s.Redo)
		if !httpwire.IsSafe(f.request.Method) {
			f.ownKey, f.first.Key, f.first.Chosen = nil, t.Key, true
		}
		return err
	}
	if f.redo, err = client.RedoOf(s, recordTarget(f.request)); f.redo != nil && err == nil {
		f.ownKey, f.first.Key, f.first.Chosen, f.first.Redo = nil, f.redo.Key, f.redo.Chosen, f.redo.Redo
	}
	return err
}

// ticket returns the ticket of a request whose outcome is unknown. There is none if
// it can simply be made again, or if it followed a redirect, and so has several paths.
func (f *fetch) ticket(ctx context.Context, e client.Ending) string {
	if f.settling || !e.InDoubt || f.retry.Policy.Retryable || f.request.Response != nil {
		return e.Ticket
	}
	first := f.first
	first.Target = recordTarget(f.request)
	if len(f.ownKey) > 0 {
		first.Key, _ = wire.ParseKey(f.ownKey[0]) // a malformed one is empty, and a settle says so
	}
	// The record of a request without a stamp is kept as long as a chosen key's.
	first.Chosen = first.Chosen || f.unstamped()
	t := client.NewTicket(&first, f.redo, e)
	return f.transport.Issue(ctx, f.first.Target, &t)
}

// unstamped reports whether the request is sent without a stamp. The only attempt
// needs no horizon to protect it, and could not be stamped again.
func (f *fetch) unstamped() bool {
	return hasBody(f.request) && f.request.GetBody == nil && f.redo == nil
}

type ticketKey struct{}

// withTicket returns the request that a response is to name, with its ticket if it has one.
func withTicket(r *http.Request, ticket string) *http.Request {
	if ticket == "" {
		return r
	}
	return r.WithContext(context.WithValue(r.Context(), ticketKey{}, &ticket))
}

// TicketOf returns the ticket that a round tripper gave to a response.
func TicketOf(r *http.Response) string {
	if r != nil && r.Request != nil {
		if ticket, ok := r.Request.Context().Value(ticketKey{}).(*string); ok {
			return *ticket
		}
	}
	return ""
}
