package flow

import (
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/callerr"
)

// An Option configures an [Engine].
type Option interface{ apply(*config) error }

type config struct {
	process     string
	logger      *slog.Logger
	leaseLength time.Duration
	retention   time.Duration
	observers   []func(do.RunInfo) func(do.RunResult)
	startOnly   bool
	declared    []callerr.Declaration
}

type option func(*config) error

func (o option) apply(c *config) error { return o(c) }

func configure(opts []Option) (config, error) {
	c := config{process: "default", leaseLength: 15 * time.Second, logger: slog.Default(), declared: slices.Clone(alwaysDeclared)}
	var errs []error
	for _, opt := range opts {
		errs = append(errs, opt.apply(&c))
	}
	return c, errors.Join(errs...)
}

// Process names this process. [Engine.Launch] continues the runs that belong to
// the name at once, without waiting for a [Lease] to run out. It should differ
// between processes that share a database. The default is "default".
func Process(name string) Option {
	return option(func(c *config) error {
		c.process = name
		return checkName("name given to flow.Process", name)
	})
}

// Lease sets how long this process may go without reaching the database before the
// others take its runs. It renews the lease five times in that span. The default is
// 15 seconds, and the least is 100 milliseconds. A lease that is too short is safe,
// but runs then move, and replay, without need.
func Lease(d time.Duration) Option {
	return option(func(c *config) error {
		if c.leaseLength = d; d < 100*time.Millisecond {
			return fmt.Errorf("flow.Lease: %v is less than 100ms", d)
		}
		return nil
	})
}

// StartOnly makes an engine that drives no runs, even once it is launched. The runs
// that it starts go to the processes that do.
func StartOnly() Option {
	return option(func(c *config) error {
		c.startOnly = true
		return nil
	})
}

// Retention has this process delete, with their histories, the runs that succeeded or
// failed more than d ago, while it drives runs. The id of a deleted run starts a new
// one, so d must outlast every repeat of a Start. By default runs are kept for ever.
func Retention(d time.Duration) Option {
	return option(func(c *config) error {
		if c.retention = d; d < time.Second {
			return fmt.Errorf("flow.Retention: %v is less than a second", d)
		}
		return nil
	})
}

// WithLogger sets the logger of the engine and of [Logger]. The default is
// [slog.Default].
func WithLogger(logger *slog.Logger) Option {
	return option(func(c *config) error {
		if c.logger = logger; logger == nil {
			return errors.New("flow.WithLogger: the logger is nil")
		}
		return nil
	})
}

// Sentinel declares an error variable, so that [errors.Is] still finds it in the
// error of a [Step] or of a run. Histories store name, so keep it as it is.
//
// The errors of packages context and do need no declaring, and neither do a
// service's own in the error of a call to it. Any other is kept as text.
func Sentinel(name string, err error) Option {
	return option(func(c *config) error {
		if err == nil {
			return fmt.Errorf("flow.Sentinel: the error %q is nil", name)
		}
		return c.declare(callerr.Declaration{Name: name, Sentinel: err})
	})
}

// ErrorType is [Sentinel] for [errors.As]: it declares the error type E, whose
// exported fields are stored.
func ErrorType[E error](name string) Option {
	return option(func(c *config) error {
		t := reflect.TypeFor[E]()
		if t.Kind() == reflect.Interface {
			return fmt.Errorf("flow.ErrorType: %v is an interface; declare the types that implement it", t)
		}
		return c.declare(callerr.Declaration{Name: name, Type: t})
	})
}

func (c *config) declare(d callerr.Declaration) error {
	if slices.ContainsFunc(c.declared, func(other callerr.Declaration) bool { return other.Name == d.Name }) {
		return fmt.Errorf("the error %q is declared twice", d.Name)
	}
	c.declared = append(c.declared, d)
	return checkName("name of a declared error", d.Name)
}

// checkName refuses what a text column or JSON would refuse or alter.
func checkName(what, name string) error {
	if name != storable(name) {
		return fmt.Errorf("the %s, %.64q, holds a NUL byte or is not valid UTF-8", what, name)
	}
	return wire.CheckName(what, name)
}

func storable(text string) string {
	const replacement = string(utf8.RuneError)
	return strings.ReplaceAll(strings.ToValidUTF8(text, replacement), "\x00", replacement)
}
