package retries

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/bank"
	"example.com/util"
	"github.com/dogen/dogen/runtime/do"
)

var (
	ctx context.Context
	b   bank.Bank
)

func counted(c *bank.BankClient) (err error) {
	for i := 0; i < 3; i++ {
		if err = c.Charge(ctx, 1); err == nil { // want `^the loop at line 20 retries bank.Bank.Charge: up to 15 sends \(3 calls of 5 attempts\); Charge is not retryable, and each turn has a new key and may run it again; leave retries to the stub, or choose one key outside the retry and call do.ShareRetries there$`
			break
		}
	}
	return err
}

func retryable() (int, error) {
	for range 3 {
		n, err := b.Balance(ctx, "ann") // want `up to 15 sends \(3 calls of 5 attempts\); leave retries to the stub, or call do.ShareRetries outside the retry$`
		if err != nil {
			continue
		}
		return n, nil
	}
	return 0, errors.New("gave up")
}

const maxRetries = 3

func waysToCount() {
	for i := 0; i <= maxRetries; i++ {
		if b.Charge(ctx, 1) == nil { // want `up to 20 sends`
			break
		}
	}
	for left := 2; left > 0; left-- {
		if b.Refund(ctx, 1) == nil { // want `up to 4 sends \(2 calls of 2 attempts\)`
			break
		}
	}
	for n := 1; ; n++ {
		err := b.Charge(ctx, 1) // want `up to 25 sends`
		if err == nil || n >= 5 {
			break
		}
	}
	for _, pause := range []time.Duration{time.Second, time.Minute} {
		if b.Charge(ctx, 1) == nil { // want `up to 10 sends`
			break
		}
		time.Sleep(pause)
	}
	for pause := time.Second; pause < 10*time.Second; pause *= 2 {
		if b.Charge(ctx, 1) == nil { // want `up to 20 sends`
			break
		}
	}
	done, limit := false, 6
	for i := 0; i < limit && !done; i++ {
		done = b.Charge(ctx, 1) == nil // want `up to 30 sends`
	}
}

func endless(tries int) {
	for b.Charge(ctx, 1) != nil { // want `up to 5 sends a turn, and no limit on the turns is in sight`
		time.Sleep(time.Second)
	}
	for range tries {
		if b.Charge(ctx, 1) == nil { // want `no limit on the turns`
			break
		}
	}
	for err := b.Charge(ctx, 1); err != nil; {
		err = b.Charge(ctx, 1) // want `no limit on the turns`
	}
	for {
		switch err := b.Charge(ctx, 1); err { // want `no limit on the turns`
		case nil, bank.ErrBusy:
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}

func withGoto() error {
	n := 0
again:
	err := b.Charge(ctx, 1) // want `up to 15 sends`
	if n++; err != nil && n < 3 {
		goto again
	}
	return err
}

func recursive(left int) error {
	err := b.Charge(ctx, 1) // want `retries.recursive retries bank.Bank.Charge: up to 5 sends a turn.*may run it again`
	if err != nil && left > 0 {
		return recursive(left - 1)
	}
	return err
}

func nested(orders []int) {
	for _, amount := range orders {
	rounds:
		for range 2 {
			for range 3 {
				if b.Charge(ctx, amount) == nil { // want `up to 30 sends`
					break rounds
				}
			}
		}
	}
}

func twoCalls() {
	for range 3 {
		if _, err := b.Balance(ctx, "ann"); err != nil { // want `Balance: up to 15 sends`
			continue
		}
		if err := b.Charge(ctx, 1); err != nil { // want `Charge: up to 15 sends`
			continue
		}
		return
	}
}

type worker struct {
	bank.Bank
	failures, amount int
}

func (w *worker) rebuildsItsArguments(id string) {
	for attempt := range 3 {
		ctx, cancel := context.WithTimeout(ctx, time.Duration(attempt)*time.Second)
		order := bank.Order{ID: id, Note: fmt.Sprint(w.amount, time.Now()), Attempt: attempt}
		err := w.Pay(ctx, order) // want `up to 15 sends \(3 calls of 5 attempts\); leave`
		cancel()
		if !transient(err) {
			return
		}
		w.failures++
	}
}

func (w *worker) running() bool { return true }
func (w *worker) charge() error { return w.Charge(ctx, w.amount) }

func (w *worker) untilStopped() {
	for w.running() {
		if w.charge() == nil { // want `through retries.worker.charge`
			return
		}
		w.failures++
	}
}

func realShapes(amount int, deadline time.Time) (n int, err error) {
	var errs []error
	for i := 0; time.Now().Before(deadline); i++ {
		if i > 0 {
			time.Sleep(time.Second << i)
		}
		func() {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			err = b.Charge(ctx, amount) // want `no limit on the turns`
		}()
		if err == nil {
			break
		}
	}
	try := func() bool { return b.Charge(ctx, amount) == nil } // want `up to 15 sends`
	for i := 0; i < 3 && !try(); i++ {
	}
	for range 2 {
		switch n, err = b.Balance(ctx, "ann"); { // want `up to 10 sends`
		case err == nil:
			return n, nil
		case errors.Is(err, context.Canceled):
			return 0, err
		default:
			errs = append(errs, err)
		}
	}
	for range 3 {
		if err := collects(); err == nil { // want `through retries.collects`
			break
		}
	}
	return 0, errors.Join(errs...)
}

func collects() error {
	var errs []error
	if err := b.Charge(ctx, 1); err != nil {
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func transient(err error) bool { return err != nil && !errors.Is(err, bank.ErrBusy) }

func holdsItsPlace(queue []int) {
	for len(queue) > 0 {
		if err := b.Charge(ctx, queue[0]); err != nil { // want `may run it again`
			continue
		}
		queue = queue[1:]
	}
}

func onlyIfNotRun() {
	for range 3 {
		if err := b.Charge(ctx, 1); !errors.Is(err, do.ErrNotRun) { // want `attempts\); leave retries`
			break
		}
	}
	for range 3 {
		err := b.Charge(ctx, 1) // want `attempts\); leave retries`
		if failure, ok := errors.AsType[*do.Error](err); !ok || failure.InDoubt {
			break
		}
	}
	for range 3 {
		if err := b.Charge(ctx, 1); !errors.Is(err, do.ErrOutcomeUnknown) { // want `may run it again`
			break
		}
	}
}

func keys(id string) {
	keyed := do.WithKey(ctx, util.Token())
	for range 3 {
		if b.Charge(keyed, 1) == nil { // want `attempts\); leave retries to the stub, or call`
			break
		}
	}
	for range 3 {
		if b.Charge(do.WithKey(ctx, "charge "+id), 1) == nil { // want `attempts\); leave retries to the stub, or call`
			break
		}
	}
	for range 3 {
		if b.Charge(do.WithKey(ctx, util.Token()), 1) == nil { // want `new key`
			break
		}
	}
	for i := range 3 {
		if b.Charge(do.WithKey(ctx, fmt.Sprint(id, i)), 1) == nil { // want `new key`
			break
		}
	}
	for range 3 {
		if b.Pay(ctx, bank.Order{ID: util.Token()}) == nil { // want `new key`
			break
		}
	}
}

func shared(ctx context.Context) {
	for range 3 {
		if b.Charge(do.ShareRetries(ctx), 1) == nil { // want `up to 15 sends`
			break
		}
	}
	ctx = do.ShareRetries(ctx)
	for range 3 {
		if b.Charge(ctx, 1) == nil { // want `up to 7 sends \(3 calls and 4 shared retries\); Charge is not retryable, and each turn has a new key and may run it again; choose one key outside the retry$`
			break
		}
	}
}

func keyedByCallers(ctx context.Context) {
	for b.Charge(ctx, 1) != nil { // want `in sight; leave retries`
	}
}

func keyedByOneCaller(ctx context.Context) {
	for b.Charge(ctx, 1) != nil { // want `new key`
	}
}

func callers(id string) {
	keyedByCallers(do.WithKey(ctx, id))
	keyedByOneCaller(do.WithKey(ctx, id))
	keyedByOneCaller(ctx)
}

func options() {
	patient, once := bank.NewBankClient(do.MaxRetries(9)), bank.NewBankClient(do.MaxRetries(0))
	for range 3 {
		if patient.Charge(ctx, 1) == nil { // want `up to 30 sends`
			break
		}
	}
	for range 3 {
		if once.Charge(ctx, 1) == nil { // want `up to 3 sends; Charge is not retryable`
			break
		}
	}
}

func throughHelpers(ctx context.Context) {
	for range 3 {
		if util.Charge(ctx, b, 1) == nil { // want `bank.Bank.Charge \(through util.Charge\): up to 15 sends`
			break
		}
	}
	charge := func() error { return b.Charge(ctx, 1) } // want `up to 10 sends`
	for range 2 {
		if util.Timed(charge) == nil {
			break
		}
	}
	for range 2 {
		if counted(nil) == nil { // want `through retries.counted\): up to 30 sends`
			break
		}
	}
	util.Retry(ctx, 4, func(ctx context.Context) error {
		return b.Charge(ctx, 1) // want `^util.Retry retries bank.Bank.Charge: up to 20 sends`
	})
	util.Retry(do.ShareRetries(ctx), 3, func(ctx context.Context) error {
		return util.Charge(ctx, b, 1) // want `up to 7 sends`
	})
	var shop bank.Shop
	util.Retry(ctx, 3, shop.Once) // want `bank.Shop.Once: up to 15 sends`
}

type wider interface {
	bank.Bank
	Close()
}

func throughTypes[B bank.Bank](generic B, w wider, store bank.Store[int], names bank.Names) {
	for generic.Charge(ctx, 1) != nil { // want `bank.Bank.Charge`
	}
	for w.Charge(ctx, 1) != nil { // want `bank.Bank.Charge`
	}
	for store.Put(ctx, 1) != nil { // want `bank.Store.Put`
	}
	for names.Add(ctx, "ann") != nil { // want `bank.Names.Add: up to 3 sends a turn`
	}
}

func methodExpressions(c *bank.BankClient, others []bank.Bank) {
	for range 3 {
		if bank.Bank.Charge(b, ctx, 1) == nil { // want `up to 15 sends .* each turn has a new key`
			break
		}
	}
	charge, keyed := (*bank.BankClient).Charge, do.WithKey(ctx, "k")
	for range 3 {
		if charge(c, keyed, 1) == nil { // want `up to 15 sends \(3 calls of 5 attempts\); leave`
			break
		}
	}
	for _, replica := range others {
		if bank.Bank.Charge(replica, ctx, 1) == nil {
			break
		}
	}
}
