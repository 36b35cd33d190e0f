package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"time"
)

const manyCallers = 64

var concurrencies = [...]int{1, manyCallers}

// A sample is what one round measured, or the medians of several.
type sample struct {
	micros float64 // elapsed time over calls made, so the inverse of throughput
	p99    float64 // of the calls' own latencies, in microseconds
	allocs float64 // per call, on both sides together
}

// round lets each caller make one call after another, for about span.
func round(call func(context.Context) error, callers int, span time.Duration) sample {
	latencies := make([][]time.Duration, callers)
	for i := range latencies {
		latencies[i] = make([]time.Duration, 0, int(span/time.Microsecond)/callers)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	var group sync.WaitGroup
	began := time.Now()
	for i := range callers {
		group.Go(func() {
			own := latencies[i]
			for last := time.Since(began); last < span || len(own) == 0; {
				check(call(context.Background()))
				now := time.Since(began)
				own, last = append(own, now-last), now
			}
			latencies[i] = own
		})
	}
	group.Wait()
	elapsed := time.Since(began)
	runtime.ReadMemStats(&after)

	all := slices.Concat(latencies...)
	slices.Sort(all)
	calls := float64(len(all))
	return sample{micros: micros(elapsed) / calls, p99: micros(all[len(all)*99/100]), allocs: float64(after.Mallocs-before.Mallocs) / calls}
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// interleave measures each entry in every round, in a new order each time, so that
// all of them meet the same noise. A first round warms up, and is not kept.
func interleave[E, S any](entries []E, rounds int, measure func(E) S) [][]S {
	samples := make([][]S, len(entries))
	for n := range rounds + 1 {
		for _, i := range rand.Perm(len(entries)) {
			if s := measure(entries[i]); n > 0 {
				samples[i] = append(samples[i], s)
			}
		}
	}
	return samples
}

func median[S any, V cmp.Ordered](samples []S, field func(S) V) V {
	values := make([]V, len(samples))
	for i, s := range samples {
		values[i] = field(s)
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// A standing is each contestant's medians, for each of the concurrencies.
type standing map[string][len(concurrencies)]sample

func race(contestants []contestant, w workload, rounds int, span time.Duration) standing {
	result := standing{}
	for at, callers := range concurrencies {
		all := interleave(contestants, rounds, func(c contestant) sample { return round(c.calls[w], callers, span) })
		for i, samples := range all {
			medians := result[contestants[i].name]
			medians[at] = sample{
				micros: median(samples, func(s sample) float64 { return s.micros }),
				p99:    median(samples, func(s sample) float64 { return s.p99 }),
				allocs: median(samples, func(s sample) float64 { return s.allocs }),
			}
			result[contestants[i].name] = medians
		}
	}
	return result
}

// print writes the standing, with each time also as a multiple of base's.
func (s standing) print(title string, contestants []contestant, base string) {
	table(title, "", "1 caller: µs/call", "× "+base, "p99 µs", fmt.Sprintf("%d callers: µs/call", manyCallers), "× "+base, "p99 µs", "allocations")
	for _, c := range contestants {
		cells := []string{c.name}
		for at, own := range s[c.name] {
			cells = append(cells, fmt.Sprintf("%.1f", own.micros), fmt.Sprintf("%.2f", own.micros/s[base][at].micros), fmt.Sprintf("%.0f", own.p99))
		}
		row(append(cells, fmt.Sprintf("%.0f", s[c.name][1].allocs))...)
	}
}
