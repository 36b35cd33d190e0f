package do

import (
	"cmp"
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
	"github.com/dogen/dogen/runtime/internal/scope"
)

// A RoundTripperOption configures [RoundTripper]. Every [ClientOption] and
// [TransportOption] is one.
type RoundTripperOption interface{ applyToRoundTripper(*roundTripperConfig) }

type roundTripperConfig struct {
	transportConfig
	overrides overrides
	routes    routes
	hosts     []string
}

// DeduplicatingHosts names the hosts, as "name" or "name:port", that run a request
// with an Idempotency-Key at most once, as those behind a [Middleware] do. Only
// to them is an unsafe request retried when it is in doubt.
func DeduplicatingHosts(hosts ...string) RoundTripperOption { return hostsOption(hosts) }

type hostsOption []string

func (o hostsOption) applyToRoundTripper(c *roundTripperConfig) {
	for _, host := range o {
		if host == "" || strings.ContainsAny(host, "/ ") {
			c.check(fmt.Errorf("do.DeduplicatingHosts: %q is not of the form name or name:port", host))
		}
		c.hosts = append(c.hosts, strings.ToLower(host))
	}
}

// RoundTripper gives an [http.Client] a stub's retries. A nil next means
// [http.DefaultTransport].
//
// An unsafe request gets one Idempotency-Key for all its attempts: its own, that
// of [WithKey], or a random one. A request that never arrived is retried. One in
// doubt is retried only if it is safe, one of the [IdempotentRoutes], or bound
// for one of the [DeduplicatingHosts]. A body without GetBody is sent once.
//
// The handler's own response is returned and never retried, whatever its status,
// and so is a proxy's last 502, 503 or 504. No response, or a [Middleware]'s
// refusal, is an [*Error].
func RoundTripper(next http.RoundTripper, opts ...RoundTripperOption) http.RoundTripper {
	config := roundTripperConfig{transportConfig: defaultTransportConfig()}
	for _, opt := range opts {
		opt.applyToRoundTripper(&config)
	}
	if next == nil {
		next = http.DefaultTransport
	}
	config.check(config.overrides.err)
	return &roundTripper{
		next: next, transport: newTransport(nil, config.transportConfig),
		policy: config.overrides.over(policy.Default()), routes: config.routes, hosts: config.hosts,
	}
}

type roundTripper struct {
	next      http.RoundTripper
	transport *Transport
	policy    policy.Policy
	routes    routes
	hosts     []string
}

// CloseIdleConnections lets [http.Client.CloseIdleConnections] reach next.
func (rt *roundTripper) CloseIdleConnections() {
	(&http.Client{Transport: rt.next}).CloseIdleConnections()
}

// A fetch is one request and its attempts.
type fetch struct {
	*roundTripper
	request      *http.Request
	first        Attempt
	ownKey       []string // the request's own header, which goes as it was written
	retry        retry.Call
	retryInDoubt bool
	offHost      bool // a redirect has left the host that the hook's headers are meant for
	bodyTaken    bool
	response     *http.Response // the last attempt's, if the caller may get it
}

func (rt *roundTripper) RoundTrip(request *http.Request) (response *http.Response, err error) {
	if request.Header[wire.HeaderStamp] != nil {
		// This is an attempt of someone else's call, whose stamp and retries are theirs.
		return rt.next.RoundTrip(request)
	}
	f := fetch{roundTripper: rt, request: request.WithContext(request.Context())}
	f.request.Method, f.request.Host = cmp.Or(request.Method, http.MethodGet), cmp.Or(request.Host, request.URL.Host)
	f.first.CallInfo = CallInfo{Service: request.URL.Host, Method: f.request.Method}
	var e ending
	s := scope.From(request.Context())
	ctx, done := observe(outsideRun(request.Context(), s), rt.transport.onCall, f.first.CallInfo)
	defer func() {
		if !f.bodyTaken && request.Body != nil {
			request.Body.Close()
		}
		done(e.report(err))
	}()
	unsafeHop := f.retrace()
	if err := f.prepare(s); err != nil {
		return nil, &Error{CallInfo: f.first.CallInfo, InDoubt: unsafeHop, Cause: err}
	}
	e = rt.transport.attempts(ctx, f.first.CallInfo, f.retry, f.exchange)
	if e.Answered && e.InDoubt && !f.retry.Policy.Retryable && asksToResend(f.response) {
		e.Last = errors.New("a redirect asks to send it elsewhere, where it could run again")
		f.discard()
	}
	if f.response != nil && (e.Answered || ctx.Err() == nil) {
		f.response.Request = request
		return f.response, nil
	}
	f.discard()
	e.InDoubt = e.InDoubt || unsafeHop
	return nil, e.failure(f.first.CallInfo)
}

// retrace looks at the redirects that led to the request. It notes whether they
// left the first host, and reports whether one answered an unsafe request, which
// may have run whatever becomes of this one.
func (f *fetch) retrace() (unsafeHop bool) {
	for hop := f.request; hop.Response != nil && hop.Response.Request != nil; {
		hop = hop.Response.Request
		unsafeHop = unsafeHop || !isSafe(cmp.Or(hop.Method, http.MethodGet))
		f.offHost = f.offHost || hop.URL.Host != f.request.URL.Host || hop.URL.Scheme != f.request.URL.Scheme
	}
	return unsafeHop
}

// asksToResend reports whether something before the handler redirects the request
// with its method and body.
func asksToResend(r *http.Response) bool {
	return (r.StatusCode == http.StatusTemporaryRedirect || r.StatusCode == http.StatusPermanentRedirect) && r.Header[wire.HeaderHandler] == nil
}

func (f *fetch) prepare(s *scope.Scope) (err error) {
	r := f.request
	if err := errors.Join(f.transport.err, checkHeader(r.Header)); err != nil {
		return err
	}
	p := f.policy
	p.Retryable = f.routes.idempotent(r)
	if hasBody(r) && r.GetBody == nil {
		p.MaxRetries = 0
	}
	// Calls of one route share their retries, not all calls of one host.
	f.retry = retryCall(s, CallInfo{Service: r.URL.Host, Method: r.Method + " " + r.URL.Path}, p)
	f.retryInDoubt = p.Retryable || slices.Contains(f.hosts, strings.ToLower(r.URL.Host)) || slices.Contains(f.hosts, strings.ToLower(r.URL.Hostname()))
	f.first.Chain = s.Waiting()
	if f.ownKey = r.Header[wire.HeaderKey]; f.ownKey != nil {
		f.first.Chosen = true
	} else if !isSafe(r.Method) {
		f.first.Key, f.first.Chosen, err = keyOf(s)
	}
	if s.Orchestration != nil && err == nil {
		return f.joinRun(s.Orchestration)
	}
	return err
}

func hasBody(r *http.Request) bool { return r.Body != nil && r.Body != http.NoBody }

func (f *fetch) discard() {
	if f.response != nil {
		f.response.Body.Close()
		f.response = nil
	}
}

func (f *fetch) exchange(ctx context.Context, try retry.Try, header http.Header) verdict {
	f.discard()
	request, err := f.attemptRequest(ctx, try, header)
	if err != nil {
		return verdict{Verdict: retry.Verdict{Kind: retry.NotRun, Err: err}}
	}
	response, err := f.sendOnce(request)
	var v verdict
	if err != nil {
		v = judgeError(err)
	} else {
		v = f.judge(response)
	}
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
	a := f.first.stamped(ctx, try, nil)
	switch {
	case isSafe(r.Method):
		a.Stamp, a.Age, a.Deadline = time.Time{}, 0, 0
	case hasBody(r) && r.GetBody == nil:
		// The only attempt needs no horizon to protect it, and could not be stamped again.
		a.Stamp = time.Time{}
	}
	object := r.Header[wire.HeaderObject]
	a.writeHeaders(r.Header)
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
func (f *fetch) judge(response *http.Response) verdict {
	// A handler that passes on another server's refusal has run all the same.
	own, marked, code := response.Header[wire.HeaderHandler] != nil, response.Header[wire.HeaderMarker] != nil, first(response.Header, wire.HeaderCode)
	if own || !marked || code == "" || code == wire.MethodError {
		f.response = response
		if !own && !marked && isGatewayError(response.StatusCode) {
			return judgeForeign(response.StatusCode, wire.RetryAfter(response.Header))
		}
		return verdict{Verdict: retry.Verdict{Kind: retry.Answered}, replayed: response.Header[wire.HeaderReplayed] != nil}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(f.transport.maxReply)))
	if err != nil {
		return judgeError(fmt.Errorf("the reply broke off: %w", err))
	}
	p, err := wire.DecodeProblem(body)
	if err != nil {
		return judgeUnreadable(err)
	}
	return judgeProblem(p, wire.RetryAfter(response.Header), callerr.FromProblem(p, nil))
}
