// Demo calls a cart over a loopback link that loses requests and replies, and
// counts what really happens: for a naive retry loop, and for each kind of dogen
// method.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/dogen/dogen/examples/cart"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

const (
	calls   = 200
	retries = 8 // of Checkout
)

// A caller makes one call, which id tells from all others.
type caller func(ctx context.Context, server *httptest.Server, c cart.Cart, id string) error

var callers = []struct {
	name   string
	call   caller
	outage int // see [lossyLink]
}{
	{"naive retry loop", naiveAdd, 0},
	{"Add (unmarked)", func(ctx context.Context, _ *httptest.Server, c cart.Cart, id string) error {
		_, err := c.Add(ctx, id, 1)
		return err
	}, 0},
	{"Checkout (replay=result)", checkout, 0},
	{"SetQuantity (retryable)", func(ctx context.Context, _ *httptest.Server, c cart.Cart, id string) error {
		return c.SetQuantity(ctx, id, 1)
	}, 0},
	{"Checkout, long outages", checkout, retries},
	{"the same, and settled", checkoutAndSettle, retries},
}

func checkout(ctx context.Context, _ *httptest.Server, c cart.Cart, id string) error {
	_, err := c.Checkout(ctx, cart.Order{Card: id})
	return err
}

// checkoutAndSettle finds out what became of an unknown call, and redoes one that did not run.
func checkoutAndSettle(ctx context.Context, server *httptest.Server, c cart.Cart, id string) error {
	transport := connect(server)
	defer transport.Close()
	settler, order := cart.NewCartSettler(transport, quickly), cart.Order{Card: id}
	_, err := c.Checkout(ctx, order)
	for errors.Is(err, do.ErrOutcomeUnknown) {
		ticket := do.TicketOf(err)
		if _, err = settler.Checkout(ctx, ticket); errors.Is(err, do.ErrNotRun) {
			_, err = c.Checkout(do.Redo(ctx, ticket), order)
		}
	}
	return err
}

// Short pauses keep the demo quick.
var quickly = do.Backoff(100*time.Microsecond, time.Millisecond)

// connect has no retry budget, whose refill would make the counts depend on the clock.
func connect(server *httptest.Server) *do.Transport { return do.HTTP(server.URL, do.NoRetryBudget()) }

// naiveAdd is the loop that everyone writes: up to five tries, until one works.
func naiveAdd(_ context.Context, server *httptest.Server, _ cart.Cart, id string) (err error) {
	for range 5 {
		var response *http.Response
		if response, err = server.Client().PostForm(server.URL+"/add", url.Values{"sku": {id}}); err == nil {
			return response.Body.Close()
		}
	}
	return err
}

func main() {
	if err := report(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func report(ctx context.Context, w io.Writer) error {
	const row = "%-24s %6v %6v %5v %12v %7v\n"
	table := fmt.Sprintf(row, "", "calls", "sends", "runs", "double runs", "errors")
	for _, c := range callers {
		t := measure(ctx, c.call, c.outage)
		table += fmt.Sprintf(row, c.name, calls, t.sends, t.runs, t.doubles, t.errors)
	}
	_, err := io.WriteString(w, table)
	return err
}

// A tally is what came of one caller's calls.
type tally struct{ sends, runs, doubles, errors int }

func measure(ctx context.Context, call caller, outage int) (t tally) {
	impl := &counted{Cart: new(cart.Basket), runs: map[string]int{}}
	mux := http.NewServeMux()
	d := cart.NewCartDispatcher(impl, ledger.NewMemory())
	mux.Handle(d.Path(), d)
	mux.HandleFunc("POST /add", func(w http.ResponseWriter, r *http.Request) {
		if _, err := impl.Add(r.Context(), r.FormValue("sku"), 1); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	})
	link := newLossyLink(mux, outage)
	server := httptest.NewServer(link)

	client := cart.NewCartClient(connect(server), quickly)
	for id := range calls {
		if call(ctx, server, client, strconv.Itoa(id)) != nil {
			t.errors++
		}
	}
	server.Close()

	t.sends = link.sends
	for _, runs := range impl.runs {
		t.runs += runs
		if runs > 1 {
			t.doubles++
		}
	}
	return t
}
