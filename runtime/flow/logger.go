package flow

import (
	"context"
	"log/slog"

	"github.com/dogen/dogen/runtime/internal/scope"
)

// Logger returns the engine's logger, with the run's id. It is silent while the
// run is being replayed, so only a line written just before a crash can repeat.
func Logger(ctx context.Context) *slog.Logger {
	switch r := scope.From(ctx).Orchestration.(type) {
	case *lane:
		return slog.New(gate{r.run.logger.Handler(), func(slog.Level) bool { return !r.replaying.Load() }})
	case *effect:
		return r.logger
	}
	return slog.Default()
}

// A gate passes on only what open admits.
type gate struct {
	slog.Handler
	open func(slog.Level) bool
}

func (g gate) Enabled(ctx context.Context, level slog.Level) bool {
	return g.open(level) && g.Handler.Enabled(ctx, level)
}

func (g gate) WithAttrs(attrs []slog.Attr) slog.Handler {
	return gate{g.Handler.WithAttrs(attrs), g.open}
}

func (g gate) WithGroup(name string) slog.Handler { return gate{g.Handler.WithGroup(name), g.open} }
