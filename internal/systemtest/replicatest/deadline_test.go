package replicatest

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/dogen/dogen/runtime/do"
)

func TestACallersTimeoutIsNoFailureOfTheLedger(t *testing.T) {
	forEach(t, func(p *pair) {
		const deadline = 200 * time.Millisecond
		p.then = func() error { time.Sleep(deadline); return nil }
		var log strings.Builder
		d := NewServiceDispatcher(&p.service, p.open(), do.WithLogger(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError}))))
		// The first deadline passes inside the method, and the second while the ledger is asked.
		for _, left := range []time.Duration{deadline, 100 * time.Microsecond} {
			reply := d.Serve(p.Context(), &do.Attempt{
				CallInfo: do.CallInfo{Service: strings.Trim(d.Path(), "/"), Method: p.method.name},
				Key:      left.String(), Deadline: left, Body: []byte("{}"),
			})
			if reply.Status != http.StatusOK && reply.Status < http.StatusInternalServerError {
				p.Errorf("the attempt was refused: %s", reply.Body)
			}
		}
		p.check(d.Shutdown(context.Background()))
		if log.Len() > 0 {
			p.Errorf("logged %s", &log)
		}
	})
}
