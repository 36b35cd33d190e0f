package httpclient

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/client"
	"github.com/dogen/dogen/runtime/internal/httpwire"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// RoundTripperConfig is the settings of a round tripper.
type RoundTripperConfig struct {
	client.Config
	Overrides     client.Overrides
	Idempotent    httpwire.Routes
	Deduplicating []string // hosts, in lower case
}

// NewRoundTripper returns what do.RoundTripper describes.
func NewRoundTripper(next http.RoundTripper, config RoundTripperConfig) http.RoundTripper {
	config.Check(config.Overrides.Err)
	return &roundTripper{
		next: next, transport: client.NewTransport(nil, config.Config),
		policy: config.Overrides.Over(policy.Default()), routes: config.Idempotent, hosts: config.Deduplicating,
	}
}

type roundTripper struct {
	next      http.RoundTripper
	transport *client.Transport
	policy    policy.Policy
	routes    httpwire.Routes
	hosts     []string
	peers     peers
}

// CloseIdleConnections lets [http.Client.CloseIdleConnections] reach next.
func (rt *roundTripper) CloseIdleConnections() { closeIdle(rt.next) }

// A fetch is one request and its attempts.
type fetch struct {
	*roundTripper
	request      *http.Request
	first        message.Attempt
	ownKey       []string // the request's own header, which goes as it was written
	retry        retry.Call
	retryInDoubt bool
	settling     bool
	redo         *wire.Ticket // set if the request is a redo
	offHost      bool         // a redirect has left the host that the hook's headers are meant for
	handled      bool         // a handler has answered with a redirect, which led here
	bodyTaken    bool
	doubted      bool           // an earlier attempt may have run
	response     *http.Response // the last attempt's, if the caller may get it

	recordNotRun func(error, int) // set inside an orchestrator's step
}

func (rt *roundTripper) RoundTrip(request *http.Request) (response *http.Response, err error) {
	if request.Header[wire.HeaderStamp] != nil || isProxied(request) && request.Header[wire.HeaderSettle] != nil {
		// This is an attempt of someone else's call, whose stamp and retries are theirs.
		return rt.forward(request)
	}
	f := fetch{roundTripper: rt, request: request.WithContext(request.Context())}
	f.request.Method, f.request.Host = cmp.Or(request.Method, http.MethodGet), cmp.Or(request.Host, request.URL.Host)
	f.first.Target = message.Target{Service: request.URL.Host, Method: f.request.Method}
	unsafeHop := f.retrace()
	if f.settling = f.request.Header[wire.HeaderSettle] != nil; f.settling {
		f.first.Method += wire.SettleSuffix
	}
	var e client.Ending
	s := scope.From(request.Context())
	ctx, done := rt.transport.Config().OnCall.Begin(client.OutsideOrchestration(request.Context(), s), f.first.Target)
	defer func() {
		if !f.bodyTaken && request.Body != nil {
			request.Body.Close()
		}
		done(client.CallEnd{Ending: e, Err: err})
	}()
	if err := f.prepare(s); err != nil {
		unsent := client.Unprepared(s, err)
		unsent.InDoubt = unsent.InDoubt || unsafeHop || f.settling
		return nil, rt.transport.Config().NewError(f.first.Target, unsent)
	}
	if f.settling {
		e = f.settle(ctx, s)
	} else {
		e = rt.transport.Redo(ctx, f.first.Target, f.retry, f.redo, f.exchange)
	}
	if f.recordNotRun != nil && e.NotRun() {
		f.recordNotRun(e.Last, 0)
	}
	switch {
	case !e.Answered || !e.InDoubt || f.retry.Policy.Retryable:
	case asksToResend(f.response):
		e.Last = errors.New("a redirect asks to send it elsewhere, where it could run again")
		f.discard()
	case f.response.Header[wire.HeaderReleased] != nil:
		e.Last = fmt.Errorf("the handler was rolled back with status %d, and an earlier attempt may yet run it", f.response.StatusCode)
		f.discard()
	}
	if f.response == nil || !e.Answered {
		e.Ticket = f.ticket(ctx, e)
	}
	if f.response != nil && (e.Answered || ctx.Err() == nil) {
		f.response.Request = withTicket(request, e.Ticket)
		return f.response, nil
	}
	f.discard()
	e.InDoubt = e.InDoubt || unsafeHop
	return nil, rt.transport.Config().NewError(f.first.Target, e)
}

func (f *fetch) prepare(s *scope.Scope) (err error) {
	r := f.request
	if err := errors.Join(f.transport.Config().Err, httpwire.CheckHeader(r.Header)); err != nil {
		return err
	}
	p := f.policy
	p.Retryable = f.routes.Idempotent(r)
	if hasBody(r) && r.GetBody == nil || isProxied(r) && r.Header[wire.HeaderRetrying] != nil {
		p.MaxRetries = 0
	}
	// Calls of one route share their retries, not all calls of one host.
	f.retry = client.RetryCall(s, message.Target{Service: r.URL.Host, Method: r.Method + " " + r.URL.Path}, p)
	f.retryInDoubt = p.Retryable || slices.Contains(f.hosts, strings.ToLower(r.URL.Host)) || slices.Contains(f.hosts, strings.ToLower(r.URL.Hostname()))
	f.first.Chain = s.Waiting()
	if f.ownKey = r.Header[wire.HeaderKey]; f.ownKey != nil {
		f.first.Chosen = true
	} else if !httpwire.IsSafe(r.Method) {
		f.first.Key, f.first.Chosen, err = client.KeyOf(s)
	}
	if err == nil && !f.settling {
		err = f.prepareRedo(s)
	}
	if s.Orchestration != nil && err == nil && !f.settling && f.redo == nil {
		return f.joinOrchestration(s.Orchestration)
	}
	return err
}

// isProxied reports whether a server is passing the request on. An [http.Client] refuses such a one.
func isProxied(r *http.Request) bool { return r.RequestURI != "" }

func hasBody(r *http.Request) bool { return r.Body != nil && r.Body != http.NoBody }

func (f *fetch) discard() {
	if f.response != nil {
		f.response.Body.Close()
		f.response = nil
	}
}

func (f *fetch) exchange(ctx context.Context, try retry.Try, header http.Header) client.Verdict {
	f.discard()
	request, err := f.attemptRequest(ctx, try, header)
	if err != nil {
		return client.Verdict{Verdict: retry.Verdict{Kind: retry.NotRun, Err: err}}
	}
	var trip trip
	response, err := f.sendOnce(request, &trip)
	var v client.Verdict
	if err != nil {
		v = client.JudgeError(err)
	} else {
		v = f.judge(response, &trip)
	}
	f.doubted = f.doubted || v.Kind == retry.Doubt
	if v.Kind == retry.Doubt && !f.retryInDoubt || hasBody(f.request) && f.request.GetBody == nil {
		v.Retry = false
	}
	return v
}

func (f *fetch) attemptRequest(ctx context.Context, try retry.Try, header http.Header) (r *http.Request, err error) {
	r = f.request.Clone(ctx)
	if r.Header == nil {
		r.Header = http.Header{}
	}
	if !f.offHost {
		maps.Copy(r.Header, header)
	}
	a := client.Stamped(ctx, f.first, try, nil)
	switch {
	case httpwire.IsSafe(r.Method):
		a.Stamp, a.Age, a.Deadline = time.Time{}, 0, 0
		r.Header[wire.HeaderRetrying] = httpwire.ValueOne
	case f.settling:
		a.Deadline = client.SettleWait(a.Deadline, f.retry.Policy.AttemptTimeout)
	case f.unstamped():
		a.Stamp = time.Time{}
	}
	object := r.Header[wire.HeaderObject]
	httpwire.WriteAttempt(&a, r.Header)
	if f.ownKey != nil {
		r.Header[wire.HeaderKey] = f.ownKey
	}
	if object != nil {
		r.Header[wire.HeaderObject] = object
	}
	if f.bodyTaken && hasBody(r) {
		if r.Body, err = r.GetBody(); err != nil {
			return nil, fmt.Errorf("getting the body again: %w", err)
		}
	}
	f.bodyTaken, r.GetBody = true, nil
	return r, nil
}

// judge returns the verdict on a response, and keeps it if the caller may get it.
func (f *fetch) judge(response *http.Response, trip *trip) client.Verdict {
	// A handler that passes on another server's refusal has run all the same.
	own, marked, code := response.Header[wire.HeaderHandler] != nil, response.Header[wire.HeaderMarker] != nil, httpwire.First(response.Header, wire.HeaderCode)
	if own || !marked || code == "" || code == wire.MethodError {
		f.response = response
		if !own && !marked && client.IsGatewayError(response.StatusCode) {
			return client.JudgeForeign(response.StatusCode, wire.RetryAfter(response.Header))
		}
		return client.Verdict{Verdict: retry.Verdict{Kind: retry.Answered}, Replayed: response.Header[wire.HeaderReplayed] != nil}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(f.transport.Config().MaxReply)))
	if err != nil {
		return client.JudgeError(fmt.Errorf("the reply broke off: %w", err))
	}
	p, err := f.decodeProblem(response.Header, body)
	if err != nil {
		return client.JudgeUnreadable(err)
	}
	if reply := (message.Reply{Status: response.StatusCode, Body: body}); reply.BlamesReplica() {
		trip.refused(response)
	}
	// A proxy's caller gets the refusal itself, unless it would hide the proxy's own doubt.
	if isProxied(f.request) && !f.doubted {
		kept := *response
		kept.Body = io.NopCloser(bytes.NewReader(body))
		f.response = &kept
	}
	return client.JudgeProblem(p, wire.RetryAfter(response.Header), callerr.FromProblem(p, nil))
}

// decodeProblem reads a refusal, which is still compressed if the caller set Accept-Encoding.
func (f *fetch) decodeProblem(header http.Header, body []byte) (*wire.Problem, error) {
	if httpwire.First(header, "Content-Encoding") == "gzip" {
		plain, err := gzip.NewReader(bytes.NewReader(body))
		if err == nil {
			body, err = io.ReadAll(io.LimitReader(plain, int64(f.transport.Config().MaxReply)))
		}
		if err != nil {
			return nil, err
		}
	}
	return wire.DecodeProblem(body)
}

// joinOrchestration gives a request the key and the doubt of the run that it is made in.
func (f *fetch) joinOrchestration(run scope.Orchestration) error {
	own, err := run.Request(f.request.Method + " " + f.request.URL.Path)
	if err != nil || httpwire.IsSafe(f.request.Method) {
		return err
	}
	if f.retry.InDoubtSince, f.recordNotRun = own.InDoubtSince, own.RecordNotRun; !f.first.Chosen {
		f.first.Key, f.first.Chosen = own.Key, true
	}
	return own.NotRun
}
