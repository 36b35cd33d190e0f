package do_test

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dotest"
	"github.com/dogen/dogen/runtime/ledger"
)

func TestAMarkOnAContextsCauseIsNoProof(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	release := make(chan struct{})
	defer close(release)
	impl := &probe.Impl{Do: func(context.Context, int) (int, error) {
		cancel(do.NotSent(errBroken))
		<-release
		return 0, nil
	}}
	sendertest.WantClass(t, sendertest.Err(probe.NewProbeClient(do.InProcess(dispatch(impl))).Once(ctx, 1)), do.ErrOutcomeUnknown)
}

func TestAHooksErrorCannotPassForADeclineInDoubt(t *testing.T) {
	d, attempts := newDesk(t, ledger.NewMemory()), 0
	d.fault = dotest.LoseReply
	transport := do.NewTransport(d, do.WithHeaders(func(context.Context, http.Header) error {
		if attempts++; attempts > 1 {
			return probe.ErrDeclined
		}
		return nil
	}))
	_, err := probe.NewProbeClient(transport, quick).Stored(t.Context(), 1)
	sendertest.WantClass(t, err, do.ErrOutcomeUnknown)
	equal(t, "it matches the declared error", errors.Is(err, probe.ErrDeclined), false)
}

func TestTicketOfJoinedErrors(t *testing.T) {
	equal(t, "the ticket", do.TicketOf(errors.Join(&do.Error{}, errBroken, &do.Error{InDoubt: true, Ticket: "second"})), "second")
}
