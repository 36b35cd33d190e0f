package flow

import (
	"errors"
	"slices"

	"github.com/dogen/dogen/runtime/do"
)

// WithObserver adds an observer, whose Run sees each execution in this process.
// Package dootel has one that keeps metrics. Several are called in the order given.
func WithObserver(o do.Observer) Option {
	return option(func(c *config) error {
		if o.Run != nil {
			c.observers = append(c.observers, o.Run)
		}
		return nil
	})
}

// observe tells the observers that an execution begins. end takes the error of drive.
func (p *program) observe(id, input string) (end func(error)) {
	var ends []func(do.RunResult)
	if observers := p.engine.observers; len(observers) > 0 {
		first, _ := decodeRecord(input) // the execution reports a damaged one
		for _, begin := range observers {
			if end := begin(do.RunInfo{Orchestrator: p.name, ID: id, Started: first.At}); end != nil {
				ends = append(ends, end)
			}
		}
	}
	return func(err error) {
		for _, end := range slices.Backward(ends) {
			end(do.RunResult{Status: string(statusAfter(err))})
		}
	}
}

// statusAfter returns the status in which an execution leaves its run.
func statusAfter(err error) Status {
	switch {
	case err == nil:
		return Succeeded
	case errors.Is(err, errFailed):
		return Failed
	case errors.Is(err, errClosed), errors.Is(err, errNotOwner):
		return Running
	}
	return Stopped
}
