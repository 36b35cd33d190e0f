package keys

import (
	"context"

	"example.com/bank"
	"example.com/util"
	"github.com/google/uuid"
	"github.com/dogen/dogen/runtime/do"
)

type careless struct{}

func (*careless) Buy(ctx context.Context, in bank.Order) error { // want Buy:"calls" Buy:"effects"
	b.Charge(ctx, 1)                                  // want `^bank.Shop.Buy is retryable and may run again, but calls bank.Bank.Charge, which is not retryable, with no derived key; pass do.WithKey\(ctx, do.DeriveKey\(ctx, "charge"\)\)$`
	b.Refund(ctx, 1)                                  // want `no derived key`
	util.Charge(ctx, b, 1)                            // want `through util.Charge.*no derived key`
	b.Charge(do.WithKey(ctx, "charge"), 1)            // want `a key that all its calls share`
	go func() { b.Charge(context.Background(), 1) }() // want `no derived key`
	return nil
}

func (*careless) Once(ctx context.Context) error { return b.Charge(ctx, 1) } // want Once:"calls"

type random struct{ bank.Shop }

func (random) Buy(ctx context.Context, in bank.Order) error { // want Buy:"calls" Buy:"effects"
	key := uuid.NewString()
	b.Charge(do.WithKey(ctx, key), 1)               // want `a key that is new on each run`
	return b.Pay(ctx, bank.Order{ID: util.Token()}) // want `new on each run; make its //do:key argument with do.DeriveKey`
}

type books struct{}

func (books) Post(ctx context.Context, _ string) error { // want Post:"calls"
	return b.Charge(ctx, 1) // want `bank.Books.Post is transactional and may run again`
}

type store struct{}

func (store) Put(ctx context.Context, n int) error { // want Put:"calls"
	return b.Charge(ctx, n) // want `bank.Store.Put is retryable`
}

type careful struct{ bank.Shop }

func (careful) Buy(ctx context.Context, in bank.Order) error { // want Buy:"calls"
	b.Balance(ctx, "ann")
	b.Pay(ctx, in)
	b.Charge(do.WithKey(ctx, do.DeriveKey(ctx, "charge")), 1)
	b.Charge(do.WithKey(ctx, in.ID), 1)
	b.Charge(util.Keyed(ctx, "fee"), 1)
	refund(ctx)
	ctx = do.WithKey(ctx, do.Key(ctx)+"/tip")
	return util.Charge(ctx, b, 1)
}

func refund(ctx context.Context) error { return b.Refund(util.Keyed(ctx, "refund"), 1) }

// noShop lacks Once.
type noShop struct{}

func (noShop) Buy(ctx context.Context, _ bank.Order) error { return b.Charge(ctx, 1) } // want Buy:"calls"
