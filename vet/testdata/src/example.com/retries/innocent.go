package retries

import (
	"bufio"
	"context"
	"errors"
	"log"
	"testing"
	"time"

	"example.com/bank"
	"example.com/util"
	"github.com/dogen/dogen/runtime/do"
)

func perItem(amounts []int, jobs chan int, lines *bufio.Scanner) {
	for _, amount := range amounts {
		if err := b.Charge(ctx, amount); err != nil {
			continue
		}
	}
	for i := 0; i < len(amounts); i++ {
		if err := util.Charge(ctx, b, amounts[i]); err != nil {
			log.Print(err)
		}
	}
	for range 3 { // three charges
		if err := b.Charge(ctx, 1); err != nil {
			continue
		}
	}
	for lines.Scan() {
		if err := b.Charge(ctx, len(lines.Text())); err != nil {
			continue
		}
	}
	for {
		select {
		case job := <-jobs:
			if err := b.Charge(ctx, job); err != nil {
				continue
			}
		case <-ctx.Done():
			return
		}
	}
}

func firstThatWorks(orders []bank.Order, replicas []bank.Bank, lines *bufio.Scanner, names chan string) {
	for _, order := range orders {
		account := order.ID
		if _, err := b.Balance(ctx, account); err == nil {
			break
		}
	}
	for i := 0; i < len(orders); i++ {
		if _, err := b.Balance(ctx, orders[i].ID); err == nil {
			break
		}
	}
	for _, replica := range replicas {
		if _, err := replica.Balance(ctx, "ann"); err == nil {
			break
		}
	}
	for lines.Scan() {
		if _, err := b.Balance(ctx, lines.Text()); err == nil {
			break
		}
	}
	for {
		if _, err := b.Balance(ctx, <-names); err == nil {
			break
		}
	}
}

func pagination() error {
	for cursor := ""; ; {
		next, err := b.List(ctx, cursor)
		if err != nil || next == "" {
			return err
		}
		cursor = next
	}
}

func polling(ticker *time.Ticker) {
	for {
		if n, err := b.Balance(ctx, "ann"); err != nil || n > 0 {
			break
		}
	}
	for range ticker.C {
		n, err := b.Balance(ctx, "ann")
		if err != nil {
			log.Print(err)
			continue
		}
		if n > 0 {
			break
		}
	}
	for failures := 0; failures < 3; {
		if err := b.Charge(ctx, 1); err != nil { // a heartbeat
			failures++
		} else {
			failures = 0
		}
	}
	since := ""
	for range ticker.C {
		n, err := b.Balance(ctx, since)
		if err != nil {
			continue
		}
		since = string(rune(n))
	}
}

func paid() bool {
	n, err := b.Balance(ctx, "ann")
	return err == nil && n > 0
}

func more(cursor *string) bool {
	next, err := b.List(ctx, *cursor)
	*cursor = next
	return err == nil
}

func pollsThroughHelpers(cursor string, amounts []int) (err error) {
	for !paid() {
	}
	for more(&cursor) {
	}
	for _, amount := range amounts {
		func() { err = b.Charge(ctx, amount) }()
		if err != nil {
			continue
		}
	}
	return err
}

func benchmark(t *testing.B) {
	for t.Loop() {
		if err := b.Charge(ctx, 1); err != nil {
			t.Fatal(err)
		}
	}
	for i := 0; i < t.N; i++ {
		_ = b.Charge(ctx, 1)
	}
}

func onlyTheMethodsOwnError() {
	for errors.Is(b.Charge(ctx, 1), bank.ErrBusy) {
	}
	for b.Charge(ctx, 1) == bank.ErrBusy {
	}
	for isBusy(b.Charge(ctx, 1)) {
	}
	for errors.Is(b.Charge(ctx, 1), do.ErrOverloaded) {
	}
	for {
		var limit *bank.LimitError
		if err := b.Charge(ctx, 1); !errors.As(err, &limit) {
			break
		}
	}
}

func isBusy(err error) bool { return errors.Is(err, bank.ErrBusy) }

func sharedAndSafe(ctx context.Context, order bank.Order) {
	ctx = do.ShareRetries(ctx)
	for range 3 {
		if _, err := b.Balance(ctx, "ann"); err == nil {
			break
		}
	}
	for b.Pay(ctx, order) != nil {
	}
	ctx = do.WithKey(ctx, order.ID)
	for range 3 {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		err := util.Charge(ctx, b, 1)
		if cancel(); err == nil {
			break
		}
	}
	util.Retry(ctx, 3, func(ctx context.Context) error { return b.Charge(ctx, 1) })
}

func insist(ctx context.Context) {
	for b.Charge(ctx, 1) != nil {
	}
}

func passOn(ctx context.Context) { insist(ctx) }

func everyCallerIsCareful(ctx context.Context, id string) {
	ctx = do.ShareRetries(do.WithKey(ctx, id))
	insist(ctx)
	passOn(ctx)
}

func stubThatDoesNotRetry() {
	once := bank.NewBankClient(do.MaxRetries(0))
	for range 3 {
		if _, err := once.Balance(ctx, "ann"); err == nil {
			break
		}
	}
}

func noRetryOfTheCall(plain bank.Plain[int], connect func() error) {
	for range 1 {
		if b.Charge(ctx, 1) == nil {
			break
		}
	}
	for plain.Add(ctx, 1) != nil {
	}
	for range 3 {
		if connect() != nil {
			continue
		}
		_ = b.Charge(ctx, 1)
		break
	}
	for range 3 {
		if err := b.Charge(ctx, 1); err != nil {
			log.Fatal(err)
		}
		break
	}
	util.Timed(func() error { return b.Charge(ctx, 1) })
	util.Retry(ctx, 1, func(ctx context.Context) error { return b.Charge(ctx, 1) })
}

func recursesOverItems(amounts []int) error {
	if len(amounts) == 0 {
		return nil
	}
	if err := b.Charge(ctx, amounts[0]); err == nil {
		return nil
	}
	return recursesOverItems(amounts[1:])
}

func recursesAfterSuccess() error {
	if n, err := b.Balance(ctx, "ann"); err == nil && n > 0 {
		return nil
	}
	return recursesAfterSuccess()
}
