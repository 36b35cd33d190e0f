package ordertest

import (
	"context"
	"errors"
	"time"

	"github.com/dogen/dogen/runtime/flow"
	"github.com/dogen/dogen/runtime/ledger"
)

//go:generate go tool dogen

//do:name ordertest.Shop
//do:transactional
type Shop interface {
	Charge(ctx context.Context, order string) error
	Ship(ctx context.Context, order string) error
	Refund(ctx context.Context, order string) error
}

// The table has no constraint, so an effect that happens twice shows as two rows.
const createEffects = `CREATE TABLE effects (n SERIAL, id TEXT, effect TEXT)`

type shop struct{}

func (shop) Charge(ctx context.Context, order string) error { return note(ctx, order, "charge") }
func (shop) Ship(ctx context.Context, order string) error   { return note(ctx, order, "ship") }
func (shop) Refund(ctx context.Context, order string) error { return note(ctx, order, "refund") }

func note(ctx context.Context, order, effect string) error {
	_, err := ledger.Tx(ctx).ExecContext(ctx, `INSERT INTO effects (id, effect) VALUES ($1, $2)`, order, effect)
	return err
}

type order struct {
	ID      string
	Timeout time.Duration // for the approval
}

// An ending is what the orchestrator believes that it did.
type ending string

const (
	shipped   ending = "shipped"
	timedOut  ending = "timed out"
	refunded  ending = "cancelled and refunded"
	uncharged ending = "cancelled before the charge"
)

var effectsOf = map[ending]string{shipped: "charge ship", timedOut: "charge refund", refunded: "charge refund", uncharged: ""}

type checkout struct{ shop Shop }

//do:orchestrator
func (c checkout) fulfil(ctx context.Context, o order) (ending, error) {
	if err := c.shop.Charge(ctx, o.ID); errors.Is(err, context.Canceled) {
		return uncharged, nil
	} else if err != nil {
		return "", err
	}
	_, err := flow.WaitTimeout[bool](ctx, "approval", o.Timeout)
	if err == nil {
		err = c.shop.Ship(ctx, o.ID)
	}
	switch {
	case errors.Is(err, context.Canceled):
		return refunded, c.shop.Refund(context.WithoutCancel(ctx), o.ID)
	case errors.Is(err, context.DeadlineExceeded):
		return timedOut, c.shop.Refund(context.WithoutCancel(ctx), o.ID)
	}
	return shipped, err
}
