package do

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/dogen/dogen/runtime/internal/client/httpclient"
)

// A RoundTripperOption configures [RoundTripper]. Every [ClientOption] and
// [TransportOption] is one.
type RoundTripperOption interface {
	applyToRoundTripper(*httpclient.RoundTripperConfig)
}

// DeduplicatingHosts names the hosts, as "name" or "name:port", that run a request
// with an Idempotency-Key at most once, as those behind a [Middleware] do. Only
// to them is an unsafe request retried when it is in doubt.
func DeduplicatingHosts(hosts ...string) RoundTripperOption { return hostsOption(hosts) }

type hostsOption []string

func (o hostsOption) applyToRoundTripper(c *httpclient.RoundTripperConfig) {
	for _, host := range o {
		if host == "" || strings.ContainsAny(host, "/ ") {
			c.Check(fmt.Errorf("do.DeduplicatingHosts: %q is not of the form name or name:port", host))
		}
		c.Deduplicating = append(c.Deduplicating, strings.ToLower(host))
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
	config := httpclient.RoundTripperConfig{Config: defaultTransportConfig()}
	for _, opt := range opts {
		opt.applyToRoundTripper(&config)
	}
	if next == nil {
		next = http.DefaultTransport
	}
	return httpclient.NewRoundTripper(next, config)
}
