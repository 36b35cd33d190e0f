package dootel_test

import (
	"context"
	"errors"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/stub"
)

// A service as the generator would describe it. Pay stores its outcome, and Tip
// rejects a replay.
var tillService = stub.Service{Name: "shop.Till", Methods: []stub.Method{
	{Name: "Pay", MaxRetries: 4, Timeout: 10 * time.Second, Backoff: time.Millisecond, MaxBackoff: time.Millisecond, ReplayResult: true},
	{Name: "Tip", MaxRetries: 4, Timeout: 10 * time.Second, Backoff: time.Millisecond, MaxBackoff: time.Millisecond},
}}

type payArgs struct {
	Card string `json:"card"`
}

type till struct{}

func pay(_ context.Context, _ till, args *payArgs) (stub.Results, error) {
	switch args.Card {
	case "secret-declined":
		return nil, errors.New("declined " + args.Card)
	case "secret-panic":
		panic(args.Card)
	}
	return nil, nil
}

var tillHandlers = []stub.Handler[till]{stub.Handle("Pay", pay), stub.Handle("Tip", pay)}

func NewTillDispatcher(impl till, store ledger.Ledger, opts ...do.ServerOption) *do.Dispatcher {
	return stub.NewDispatcher(tillService, tillHandlers, impl, store, opts)
}

func NewTillClient(transport *do.Transport) *stub.Client {
	return stub.NewClient(transport, tillService, nil)
}
