// Order shows an orchestrator that waits for a person. Of four orders, one is approved,
// one is rejected, one gets no answer, and one is cancelled. Three are refunded.
//
//	go run ./examples/order
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
	"github.com/dogen/dogen/runtime/ledger"
)

func main() {
	if err := demo(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func demo(ctx context.Context, out io.Writer) error {
	dir, err := os.MkdirTemp("", "order")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	engine, err := flow.OpenSQLite(ctx, filepath.Join(dir, "runs.db"))
	if err != nil {
		return err
	}
	defer engine.Close()
	s := shop{out: out, charged: make(chan struct{}, 1)}
	o := orders{shop: NewShopClient(do.InProcess(NewShopDispatcher(s, ledger.NewMemory())))}
	fulfil := flow.Register(engine, "fulfil", o.Fulfil)
	if err := engine.Launch(); err != nil {
		return err
	}

	answer := func(id string, approval Approval) error {
		return engine.Signal(do.WithKey(ctx, approval.By), id, "approval", approval)
	}
	for _, c := range []struct {
		order Order
		then  func(id string) error
	}{
		{Order{"tea", 995, time.Hour}, func(id string) error { return answer(id, Approval{By: "ada", Yes: true}) }},
		{Order{"yacht", 900_000_000, time.Hour}, func(id string) error { return answer(id, Approval{By: "ada"}) }},
		{Order{"lamp", 4500, 100 * time.Millisecond}, func(string) error { return nil }},
		{Order{"chair", 12000, time.Hour}, func(id string) error { return engine.Cancel(ctx, id) }},
	} {
		id := c.order.ID
		if err := fulfil.Start(ctx, id, c.order); err != nil {
			return err
		}
		<-s.charged
		if err := c.then(id); err != nil {
			return err
		}
		outcome, err := fulfil.Await(ctx, id)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s was %s\n", id, outcome)
	}
	return nil
}

// A shop prints what it is asked to do.
type shop struct {
	out     io.Writer
	charged chan struct{}
}

func (s shop) Charge(_ context.Context, order string, cents int64) error {
	_, err := fmt.Fprintln(s.out, "  charge", order, cents)
	s.charged <- struct{}{}
	return err
}

func (s shop) Refund(_ context.Context, order string, cents int64) error {
	_, err := fmt.Fprintln(s.out, "  refund", order, cents)
	return err
}

func (s shop) Ship(_ context.Context, order string) error {
	_, err := fmt.Fprintln(s.out, "  ship", order)
	return err
}
