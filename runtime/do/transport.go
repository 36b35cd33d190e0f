package do

import "github.com/dogen/dogen/runtime/internal/client"

// A Transport is the way to one server, or to replicas behind one address. It
// holds the retry budget and the correction for the server's clock, so share it
// among all clients of that server. It is safe for concurrent use.
type Transport client.Transport

// NewTransport returns a transport over a [Sender] of your own. If an option is
// out of range, every call fails unsent and says so.
func NewTransport(s Sender, opts ...TransportOption) *Transport {
	return newTransport(usersSender{s}, opts)
}

func newTransport(s client.Sender, opts []TransportOption) *Transport {
	config := defaultTransportConfig()
	for _, opt := range opts {
		opt.applyToTransport(&config)
	}
	return (*Transport)(client.NewTransport(s, config))
}

// Close releases the sender's connections, if it is an [io.Closer].
func (t *Transport) Close() error { return (*client.Transport)(t).Close() }
