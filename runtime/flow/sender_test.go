package flow_test

import (
	"context"
	"errors"
	"testing"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/socket"
)

func failing(err error) fault {
	return func(context.Context, *do.Attempt, func() *do.Reply) (*do.Reply, error) { return nil, err }
}

func TestARunWaitsWhenItsSenderIsRefused(t *testing.T) {
	r := newRig(t)
	r.inject(failing(do.Refused(errors.New("the gateway said 403"))))
	r.start(r.charge)
	r.awaitPostponed()
	r.inject(nil)
	_, err := r.await()
	must(t, err)
}

func TestARunStopsWhenItsSenderIsMisconfigured(t *testing.T) {
	for reason, spoil := range map[string]func(*rig){
		"no such queue": func(r *rig) { r.inject(failing(do.Misconfigured(errors.New("no such queue")))) },
		"the URL":       func(r *rig) { r.bank = NewBankClient(socket.NewTransport("bank:80")) },
	} {
		t.Run(reason, func(t *testing.T) {
			r := newRig(t)
			sound := r.bank
			spoil(r)
			r.start(r.charge)
			r.wantStopped(reason)
			r.wantEffects()

			r.bank = sound
			r.restartBank() // a step in doubt would now be stale
			r.mend(r.charge)
			_, err := r.await()
			must(t, err)
		})
	}
}
