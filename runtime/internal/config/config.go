// Package config holds the settings that transports and servers have in common:
// size limits, the log and observers.
package config

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/message"
)

// Common is what both sides can be given.
type Common struct {
	MaxRequest int
	MaxReply   int
	MaxStream  int64
	Logger     *slog.Logger
	Err        error // the options that are out of range
}

// Default returns the settings that hold without options.
func Default() Common {
	return Common{MaxRequest: 4 << 20, MaxReply: 4 << 20, MaxStream: wire.DefaultMaxStream}
}

// Check notes what is wrong with an option. Nil errors are ignored.
func (c *Common) Check(errs ...error) { c.Err = errors.Join(c.Err, errors.Join(errs...)) }

// Log writes a record of a retry or a refusal, if there is a logger for them.
// It leaves out the key and the object's name, which may come from arguments.
func (c *Common) Log(ctx context.Context, level slog.Level, message string, info message.Target, attrs ...slog.Attr) {
	if c.Logger != nil {
		c.Logger.LogAttrs(ctx, level, message, append([]slog.Attr{slog.String("service", info.Service), slog.String("method", info.Method)}, attrs...)...)
	}
}

// ErrorLog returns the logger for what must not go unseen.
func (c *Common) ErrorLog() *slog.Logger {
	if c.Logger != nil {
		return c.Logger
	}
	return slog.Default()
}

// Observers watch one kind of step, which begins with an I and ends with an R.
type Observers[I, R any] []func(context.Context, I) (context.Context, func(R))

// Begin tells each observer that a step begins, and returns the func that
// tells them, in reverse, that it ended.
func (observers Observers[I, R]) Begin(ctx context.Context, info I) (context.Context, func(R)) {
	var ends []func(R)
	for _, begin := range observers {
		var end func(R)
		if ctx, end = begin(ctx, info); end != nil {
			ends = append(ends, end)
		}
	}
	return ctx, func(result R) {
		for _, end := range slices.Backward(ends) {
			end(result)
		}
	}
}
