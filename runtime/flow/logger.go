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
	case *branch:
		return slog.New(filterHandler{r.execution.logger.Handler(), func(slog.Level) bool { return !r.replaying.Load() }})
	case *stepScope:
		return r.logger
	}
	return slog.Default()
}

// A filterHandler drops the log records that allow refuses.
type filterHandler struct {
	slog.Handler
	allow func(slog.Level) bool
}

func (g filterHandler) Enabled(ctx context.Context, level slog.Level) bool {
	allowed := g.allow(level) // asked first, so that it learns of every record
	return g.Handler.Enabled(ctx, level) && allowed
}

func (g filterHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return filterHandler{g.Handler.WithAttrs(attrs), g.allow}
}

func (g filterHandler) WithGroup(name string) slog.Handler {
	return filterHandler{g.Handler.WithGroup(name), g.allow}
}
