package do

import (
	"net/http"

	"github.com/dogen/dogen/runtime/internal/client"
	"github.com/dogen/dogen/runtime/internal/client/httpclient"
)

// An HTTPOption configures [HTTP]. Every [TransportOption] is one.
type HTTPOption interface{ applyToHTTP(*httpConfig) }

type httpConfig struct {
	client.Config
	client *http.Client
}

type httpOption func(*httpConfig)

func (o httpOption) applyToHTTP(c *httpConfig) { o(c) }

// WithHTTPClient sends through your own client, for TLS settings or a proxy. Its
// redirect policy is not used: no redirect is followed. Its transport must not
// retry, and must pass the request's context on, or a refused connection counts
// as doubt.
func WithHTTPClient(client *http.Client) HTTPOption {
	return httpOption(func(c *httpConfig) { c.client = client })
}

// HTTP returns a transport to the dispatchers mounted under a base URL. It has a
// pool of up to 1,024 idle connections, unless [WithHTTPClient] is given. If the
// URL or an option is wrong, every call fails unsent and says so.
func HTTP(baseURL string, opts ...HTTPOption) *Transport {
	config := httpConfig{Config: defaultTransportConfig()}
	for _, opt := range opts {
		opt.applyToHTTP(&config)
	}
	sender, err := httpclient.NewSender(baseURL, config.client)
	config.Check(err)
	return (*Transport)(client.NewTransport(sender, config.Config).CarryStreams(sender))
}
