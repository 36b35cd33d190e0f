package main

import (
	"context"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/dogen/dogen/examples/grpc/bankpb"
)

// bank is the service as it was before dogen.
type bank struct {
	bankpb.UnimplementedBankServer
	mu    sync.Mutex
	cents map[string]int64
}

func newBank() *bank { return &bank{cents: map[string]int64{}} }

func (b *bank) Deposit(_ context.Context, r *bankpb.DepositRequest) (*bankpb.Account, error) {
	if r.GetCents() <= 0 {
		return nil, status.Error(codes.InvalidArgument, "a deposit must be above 0")
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cents[r.GetAccount()] += r.GetCents()
	return &bankpb.Account{Cents: b.cents[r.GetAccount()]}, nil
}

func (b *bank) GetAccount(_ context.Context, r *bankpb.GetAccountRequest) (*bankpb.Account, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return &bankpb.Account{Cents: b.cents[r.GetAccount()]}, nil
}
