package keys

import (
	"context"
	"fmt"
	"strconv"

	"example.com/bank"
	"example.com/util"
	"github.com/dogen/dogen/runtime/do"
)

var b bank.Bank

func oneKey(ctx context.Context, id string, amounts []int, run func(func() error)) {
	keyed := do.WithKey(ctx, id)
	for _, amount := range amounts {
		b.Charge(keyed, amount) // want `^bank.Bank.Charge is called in a loop with different arguments and the one key from line 16, so calls after the first fail with do.ErrKeyReused; give each item a key of its own$`
	}
	for i := 0; i < len(amounts); i++ {
		if err := b.Charge(do.WithKey(ctx, "order "+id), amounts[i]); err != nil { // want `the one key`
			return
		}
	}
	for _, amount := range amounts {
		ctx, cancel := context.WithCancel(util.Keyed(ctx, "charge"))
		run(func() error { return b.Charge(ctx, amount) })    // want `the one key`
		util.Charge(ctx, b, amount)                           // want `through util.Charge.*the one key`
		go func(amount int) { b.Charge(ctx, amount) }(amount) // want `the one key`
		cancel()
	}
	util.ChargeAll(keyed, b, amounts) // want `through util.ChargeAll.*the one key`
	for cursor := ""; ; {
		cursor, _ = b.List(keyed, cursor) // want `the one key`
	}
}

func keyPerItem(ctx context.Context, id string, amounts []int, next func() string) {
	for i, amount := range amounts {
		b.Charge(ctx, amount)
		b.Charge(do.WithKey(ctx, id+strconv.Itoa(i)), amount)
		b.Charge(do.WithKey(ctx, do.DeriveKey(ctx, fmt.Sprint(i))), amount)
		b.Charge(util.Keyed(ctx, fmt.Sprint(i)), amount)
		b.Charge(do.WithKey(ctx, util.Token()), amount)
		b.Charge(do.WithKey(ctx, next()), amount)
		go func(i, amount int) { b.Charge(do.WithKey(ctx, fmt.Sprint(i)), amount) }(i, amount)
	}
	util.ChargeAll(ctx, b, amounts)
	for i, amount := range amounts {
		ctx = do.WithKey(ctx, strconv.Itoa(i))
		b.Charge(ctx, amount)
	}
}

func oneKeyDoesNoHarm(ctx context.Context, orders []bank.Order, banks *bank.BankNamespace) {
	keyed := do.WithKey(ctx, "k")
	for i, order := range orders {
		newServer().Charge(keyed, i)               // as in a table test
		b.Charge(keyed, 1)                         // the same arguments
		b.Pay(keyed, order)                        // the directive wins
		b.Balance(keyed, order.ID)                 // there is no record
		banks.GetByName(order.ID).Charge(keyed, i) // each object has its own
	}
	for i, order := range orders {
		if order.ID == "wanted" {
			b.Charge(keyed, i)
			break
		}
	}
}

func newServer() bank.Bank { return nil }

func oneObject(keyed context.Context, banks *bank.BankNamespace) {
	keyed = do.WithKey(keyed, "k")
	for i := range 3 {
		banks.GetByName("ann").Charge(keyed, i) // want `the one key`
	}
}

func keyInAnotherBranch(ctx context.Context, amounts []int) {
	if len(amounts) == 1 {
		ctx = do.WithKey(ctx, "k")
		b.Charge(ctx, amounts[0])
		return
	}
	for _, amount := range amounts {
		b.Charge(ctx, amount)
	}
}
