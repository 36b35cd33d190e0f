package main

import (
	"context"
	"errors"
	"time"

	"github.com/dogen/dogen/runtime/flow"
)

//go:generate go tool dogen

// Shop moves money and goods.
//
//do:name order.Shop
//do:retry replay=result
type Shop interface {
	Charge(ctx context.Context, order string, cents int64) error
	Refund(ctx context.Context, order string, cents int64) error
	Ship(ctx context.Context, order string) error
}

// An Order is paid for at once, and ships if somebody approves it in time.
type Order struct {
	ID       string
	Cents    int64
	Patience time.Duration
}

// An Approval is a person's answer.
type Approval struct {
	By  string
	Yes bool
}

type orders struct{ shop Shop }

// Fulfil charges for an order, and then ships it or refunds it.
//
//do:orchestrator
func (o orders) Fulfil(ctx context.Context, order Order) (string, error) {
	if err := o.shop.Charge(ctx, order.ID, order.Cents); err != nil {
		return "", err
	}
	approval, err := flow.WaitTimeout[Approval](ctx, "approval", order.Patience)

	// From here on it is too late to cancel.
	ctx = context.WithoutCancel(ctx)
	var outcome string
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		outcome = "refunded: nobody answered"
	case errors.Is(err, context.Canceled):
		outcome = "refunded: cancelled"
	case !approval.Yes:
		outcome = "refunded: rejected by " + approval.By
	default:
		return "shipped", o.shop.Ship(ctx, order.ID)
	}
	return outcome, o.shop.Refund(ctx, order.ID, order.Cents)
}
