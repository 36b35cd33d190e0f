package sendertest

import (
	"context"
	"time"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/runtime/do"
)

func settling(r *rig) {
	c := r.start()
	settler := probe.NewProbeSettler(r.dial(), quick)
	ran, lost := do.NewTicket("ran", time.Now()), do.NewTicket("lost: é", time.Now())
	Want(r, 1)(c.Stored(r.key("ran"), 0))
	Want(r, 1)(settler.Stored(r.Context(), ran))

	WantClass(r, Err(settler.Stored(r.Context(), lost)), do.ErrNotRun, do.ErrFenced)
	WantClass(r, Err(c.Stored(r.key("lost: é"), 0)), do.ErrNotRun, do.ErrFenced)
	Want(r, 2)(c.Stored(do.Redo(r.Context(), lost), 0))
	Want(r, 2)(c.Stored(do.Redo(r.Context(), lost), 0))
	Want(r, 2)(settler.Stored(r.Context(), lost))
	r.wantRuns(2)
}

func settleWaits(r *rig) {
	entered, release := r.block()
	c := r.start()
	settler := probe.NewProbeSettler(r.dial(), quick)
	ctx, leave := context.WithCancel(r.Context())
	go func() {
		<-entered
		leave()
	}()
	ticket := do.TicketOf(Err(c.Stored(ctx, 7)))

	brief, cancel := context.WithTimeout(r.Context(), 20*time.Millisecond)
	defer cancel()
	WantClass(r, Err(settler.Stored(brief, ticket)), do.ErrOutcomeUnknown, context.DeadlineExceeded)
	release()
	Want(r, 7)(settler.Stored(r.Context(), ticket))
	r.wantRuns(1)
}
