package server

import (
	"context"
	"net/http"
	"time"

	"github.com/dogen/dogen/runtime/internal/config"
	"github.com/dogen/dogen/runtime/internal/httpwire"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/server/objects"
)

// Config is a server's settings.
type Config struct {
	config.Common
	Identify func(context.Context, http.Header) (string, error)
	// Guards get nil for the arguments of a settle. GuardNeedsArgs says that one of
	// them was not written for that.
	GuardNeedsArgs   bool
	Guards           []func(ctx context.Context, t message.Target, caller string, args map[string]any) error
	LabelKeys        bool
	Origins          httpwire.Origins
	HideErrors       bool
	AuthChallenge    string
	MaxStored        int
	MaxInFlight      int
	MaxInFlightBytes int
	ShutdownDelay    time.Duration
	Lease            time.Duration
	Objects          objects.Limits
	OnServe          config.Observers[Arrival, Report]
}

// DefaultConfig returns the settings that hold without options.
func DefaultConfig() Config {
	return Config{
		Common:           config.Default(),
		MaxStored:        1 << 20,
		MaxInFlight:      10_000,
		MaxInFlightBytes: 256 << 20,
		Lease:            15 * time.Second,
		Objects:          objects.Limits{Open: 10_000, Idle: time.Minute, Queue: 1000, Wait: 5 * time.Second},
	}
}

// ReadsHeaders reports whether user code is given a request's headers.
func (c *Config) ReadsHeaders() bool { return c.Identify != nil || len(c.OnServe) > 0 }

// An Arrival is what observers are told as an attempt arrives.
type Arrival struct {
	message.Target
	Header http.Header
}

// A Report is what observers are told of the answer. It converts to do.ServeResult.
type Report struct {
	Code     string
	Ran      bool
	Replayed bool
	Ledger   time.Duration
	Status   int
}

// An Option changes a server's settings. Every do.ServerOption is one.
type Option interface{ applyToServer(*Config) }

// OptionFunc makes an [Option] of a function, and of a struct that embeds it.
type OptionFunc func(*Config)

func (f OptionFunc) applyToServer(c *Config) { f(c) }

// Configure returns the default settings with options applied in order.
func Configure[O Option](opts []O) Config {
	c := DefaultConfig()
	for _, opt := range opts {
		opt.applyToServer(&c)
	}
	return c
}
