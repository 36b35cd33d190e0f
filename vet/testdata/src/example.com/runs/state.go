package runs

import (
	"context"
	"encoding/json"
	"sync/atomic"

	"example.com/util"
	"github.com/dogen/dogen/runtime/flow"
)

type order struct{ ID, Token string }

//do:orchestrator
func captured(ctx context.Context, in order) (out string, err error) {
	var token string
	var loaded order
	var scratch []byte
	done := false
	flow.Step(ctx, "", func(context.Context) (int, error) {
		token = "t"    // want `^orchestrator captured sets a variable inside a step, which a replay skips \(token\); return the value from the step$`
		in.Token = "t" // want `\(in.Token\)`
		out = "t"      // want `\(out\)`
		scratch = append(scratch, 1)
		own := 1
		own++
		return own, json.Unmarshal(scratch, &loaded) // want `\(loaded, through json.Unmarshal\)`
	})
	for !done {
		util.Local(ctx, func() error { done = true; return nil }) // want `\(done\)`
	}
	_, err = flow.Step(ctx, token+loaded.ID+in.Token, func(context.Context) (n int, _ error) {
		err = json.Unmarshal(nil, &n)
		return n, err
	})
	return out, err
}

//do:orchestrator
func branches(ctx context.Context, items []int) (int, error) {
	var total, left, right int
	var order []int
	var turn, finished atomic.Int64
	results := make([]int, len(items))
	var each []func(context.Context) (int, error)
	for i, item := range items {
		each = append(each, func(context.Context) (int, error) {
			order = append(order, item) // want `^orchestrator branches shares state between branches, which run in any order \(order\)`
			results[i] = item
			finished.Add(1)
			return int(turn.Add(1)), nil // want `\(turn, through atomic.Int64.Add\)`
		})
	}
	flow.All(ctx, each...)
	for range 2 {
		flow.All(ctx, func(context.Context) (int, error) {
			left = 1
			total++ // want `\(total\)`
			return 0, nil
		}, func(context.Context) (int, error) {
			right = total
			return 0, nil
		})
	}
	return left + right, nil
}

var (
	invoices atomic.Int64
	served   int
	memo     = map[string]int{}
)

func nextInvoice() int64 { return invoices.Add(1) }

func remembered(key string) int {
	served++
	memo[key] = len(key)
	return memo[key]
}

type shop struct {
	sold, limit int
	last        string
	runs        atomic.Int64
}

func (s *shop) sell()          { s.sold++ }
func (s *shop) setLimit(n int) { s.limit = n }

//do:orchestrator
func (s *shop) outlived(ctx context.Context, id string) (int, error) {
	s.last = id       // want `^orchestrator outlived uses state that outlives the run \(s.last\); keep it in a local variable`
	s.sell()          // want `\(s, through runs.shop.sell\)`
	_ = s.sold        // want `\(s.sold\)`
	_ = s.runs.Load() // want `\(s.runs, through atomic.Int64.Load\)`
	nextInvoice()     // want `\(runs.nextInvoice -> invoices, through atomic.Int64.Add\)`
	_ = served        // want `\(served\)`

	s.runs.Add(1)
	flow.Step(ctx, "", func(context.Context) (int64, error) { s.sell(); return nextInvoice(), nil })
	return s.limit + remembered(id), nil
}
