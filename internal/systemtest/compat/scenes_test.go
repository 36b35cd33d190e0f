package compat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"testing/synctest"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// A scene is a conversation with a new server. Once it is recorded it stays as
// it is, and new behaviour gets a new scene.
type scene struct {
	options   []do.ServerOption
	prepare   func(context.Context, *do.Dispatcher, FrozenTill) // before the conversation, in process
	proxy     func(*http.Request)                               // alters each request on its way
	loseFirst bool                                              // the first reply is lost, after a second
	calls     func(context.Context, *caller)
}

var scenes = map[string]scene{
	"a result":         {calls: charge("")},
	"a quoted key":     {calls: keyed(`a "b" \c`, charge(""))},
	"a display string": {calls: keyed("café 100%", charge(""))},
	"a random key":     {calls: func(_ context.Context, c *caller) { c.note(c.till.Charge(context.Background(), 5, "")) }},
	"a key in the arguments": {calls: twice(func(ctx context.Context, c *caller) {
		c.note(nil, c.till.Place(ctx, Order{ID: "order-1", Cents: 1<<53 + 1}))
	})},
	"unnamed parameters and a deadline": {calls: func(ctx context.Context, c *caller) {
		ctx, cancel := context.WithTimeout(ctx, 1500*time.Millisecond)
		defer cancel()
		c.inspect(ctx, true, []byte("tea"), []byte{}, nil)
	}},
	"zero arguments and no retry": {calls: func(ctx context.Context, c *caller) {
		c.inspect(do.WithKey(withNoRetry(ctx), "k"), false)
	}},
	"a bare key and nothing else": {proxy: stripToBareKey, calls: twice(refund(""))},

	"a stub says to run once": {calls: charge("")},

	"a settle finds the outcome": {calls: func(ctx context.Context, c *caller) {
		ticket := do.NewTicket("k", time.Now())
		refund("")(ctx, c)
		c.note(c.settler.Refund(ctx, ticket))
	}},
	"a settle fences, and a redo runs": {calls: func(ctx context.Context, c *caller) {
		ticket := do.NewTicket("k", time.Now())
		c.note(c.settler.Refund(ctx, ticket))
		refund("")(ctx, c)
		refund("")(do.Redo(ctx, ticket), c)
	}},
	"a settle cannot know": {calls: func(ctx context.Context, c *caller) {
		_, err := c.till.Charge(ctx, 5, "doubt")
		c.note(c.settler.Charge(ctx, do.TicketOf(err)))
	}},
	"a settle of plain HTTP": {calls: func(ctx context.Context, c *caller) {
		request, _ := do.NewSettleRequest(ctx, http.MethodPost, base+"/plain", do.NewTicket("k", time.Now()))
		_, err := c.http.Do(request)
		c.note(nil, err)
	}},

	"a lost reply is stored":   {loseFirst: true, calls: refund("")},
	"a lost reply is rejected": {loseFirst: true, calls: charge("")},
	"a lost reply runs again":  {loseFirst: true, calls: func(ctx context.Context, c *caller) { c.inspect(ctx, true) }},
	"a stored error":           {calls: twice(refund("sentinel"))},

	"a sentinel":           {calls: charge("sentinel")},
	"a foreign sentinel":   {calls: charge("foreign")},
	"an error type":        {calls: charge("type")},
	"a plain error":        {calls: charge("plain")},
	"a context's error":    {calls: charge("canceled")},
	"an error in doubt":    {calls: charge("doubt")},
	"a panic":              {calls: charge("panic")},
	"try again":            {calls: charge("again")},
	"try again in doubt":   {calls: charge("again in doubt")},
	"a reply is too large": {options: []do.ServerOption{do.MaxReplyBytes(5)}, calls: charge("")},

	"no key":       {proxy: func(r *http.Request) { r.Header.Del("Idempotency-Key") }, calls: charge("")},
	"not a POST":   {proxy: func(r *http.Request) { r.Method = http.MethodPut }, calls: charge("")},
	"not JSON":     {proxy: func(r *http.Request) { r.Header.Set("Content-Type", "text/plain") }, calls: charge("")},
	"no method":    {proxy: func(r *http.Request) { r.URL.Path += "s" }, calls: charge("")},
	"an old stamp": {proxy: func(r *http.Request) { r.Header.Set("Do-Stamp", "1") }, calls: charge("")},
	"too large":    {options: []do.ServerOption{do.MaxRequestBytes(5)}, calls: charge("")},
	"a reused key": {calls: func(ctx context.Context, c *caller) { refund("")(ctx, c); refund("other")(ctx, c) }},
	"in progress":  {prepare: hold, proxy: stripToBareKey, calls: refund("slow")},
	"overloaded":   {prepare: hold, options: []do.ServerOption{do.MaxInFlight(1)}, calls: charge("")},
	"shut down": {
		prepare: func(ctx context.Context, d *do.Dispatcher, _ FrozenTill) { _ = d.Shutdown(ctx) }, // the reply shows if it did
		calls:   charge(""),
	},
	"unauthenticated": {
		options: []do.ServerOption{do.WithCaller(func(context.Context, http.Header) (string, error) { return "", errors.New("who") })},
		calls:   charge(""),
	},
	"forbidden": {
		options: []do.ServerOption{do.WithGuard(func(context.Context, do.Request) error { return ErrDeclined })},
		calls:   charge(""),
	},

	"objects": {calls: func(ctx context.Context, c *caller) {
		c.note(c.object("Zoë / 1").Charge(ctx, 5, ""))
		c.note(c.object("ann").Charge(ctx, 7, ""))
	}},
	"a call from an object of the same name on another server": {calls: func(ctx context.Context, c *caller) {
		outer := NewFrozenTillObjects(func(context.Context, string) (FrozenTill, error) {
			return &till{within: func(ctx context.Context) { c.note(c.object("ann").Charge(do.WithKey(ctx, "k"), 5, "")) }}, nil
		}, ledger.NewMemory())
		awaitMinute()
		_, err := NewFrozenTillNamespace(do.InProcess(outer)).GetByName("ann").Charge(ctx, 5, "within")
		c.note(nil, errors.Join(err, outer.Shutdown(ctx)))
	}},
	"plain HTTP":               {calls: twice(plainly(http.MethodPost, "/plain"))},
	"a handler is rolled back": {calls: plainly(http.MethodPost, "/rolled-back")},
	"a safe request":           {calls: plainly(http.MethodGet, "/plain")},
}

type calls = func(context.Context, *caller)

func charge(memo string) calls {
	return func(ctx context.Context, c *caller) { c.note(c.till.Charge(ctx, 5, memo)) }
}

func refund(memo string) calls {
	return func(ctx context.Context, c *caller) { c.note(c.till.Refund(ctx, 5, memo)) }
}

func plainly(method, path string) calls {
	return func(ctx context.Context, c *caller) {
		request, _ := http.NewRequestWithContext(ctx, method, base+path, strings.NewReader(`{"tea":1}`))
		response, err := c.http.Do(request)
		if err != nil {
			c.note(nil, err)
			return
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		c.note(fmt.Sprintf("%d %s", response.StatusCode, body), err)
	}
}

func keyed(key string, next calls) calls {
	return func(ctx context.Context, c *caller) { next(do.WithKey(ctx, key), c) }
}

func twice(next calls) calls {
	return func(ctx context.Context, c *caller) { next(ctx, c); next(ctx, c) }
}

func stripToBareKey(r *http.Request) {
	r.Header = http.Header{"Content-Type": {"application/json"}, "Idempotency-Key": {"k"}}
}

// hold starts a call that is still running when the conversation ends.
func hold(ctx context.Context, _ *do.Dispatcher, local FrozenTill) {
	go refund("slow")(ctx, &caller{till: local})
	synctest.Wait()
}

// till fails as its memo says.
type till struct {
	total  int64
	within func(context.Context)
}

func (t *till) Charge(ctx context.Context, cents int64, memo string) (int64, error) {
	switch memo {
	case "panic":
		panic("as asked")
	case "slow":
		time.Sleep(5 * time.Second)
	case "within":
		t.within(ctx)
	}
	t.total += cents
	return t.total, map[string]error{
		"sentinel":       fmt.Errorf("card: %w", ErrDeclined),
		"foreign":        fs.ErrNotExist,
		"type":           &LimitError{Limit: 4, Err: errors.New("daily")},
		"plain":          errors.New("no"),
		"canceled":       context.Canceled,
		"doubt":          fmt.Errorf("bank: %w", do.ErrOutcomeUnknown),
		"again":          do.TryAgain(errors.New("busy"), 1500*time.Millisecond),
		"again in doubt": do.TryAgain(do.ErrOutcomeUnknown, 0),
	}[memo]
}

func (t *till) Refund(ctx context.Context, cents int64, memo string) (int64, error) {
	return t.Charge(ctx, -cents, memo)
}

func (t *till) Place(context.Context, Order) error { return nil }

// Inspect returns what the headers told the method.
func (t *till) Inspect(ctx context.Context, flag bool, blobs ...[]byte) (string, [][]byte, error) {
	var left time.Duration
	if deadline, ok := ctx.Deadline(); ok {
		left = time.Until(deadline)
	}
	t.total++
	return fmt.Sprintf("run %d, flag %v, key %s, %v left, no retry %v", t.total, flag, do.Key(ctx), left, hasNoRetry(ctx)), blobs, nil
}
