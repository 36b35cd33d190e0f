package orchestrators

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"example.com/util"
)

//do:orchestrator
func orderMatters(ctx context.Context, m map[string]int) (string, error) {
	for _, amount := range m { // want `^orchestrator orderMatters depends on the order of a map \(range\); range over slices.Sorted\(maps.Keys\(m\)\)$`
		if err := b.Refund(ctx, amount); err != nil {
			return "", err
		}
	}
	var names []string
	for name := range m { // want `order of a map`
		names = append(names, name)
	}
	b.Balance(ctx, names[0])
	slices.Sort(names) // too late

	var text strings.Builder
	for name := range m { // want `order of a map`
		text.WriteString(name)
	}
	for name := range m { // want `order of a map`
		fmt.Fprint(&text, name)
	}
	joined, last, total, some := "", "", 0.0, 0
	for name := range m { // want `order of a map`
		joined += name
	}
	for name := range m { // want `order of a map`
		last = name
	}
	for _, n := range m { // want `order of a map`
		total += 1 / float64(n)
	}
	for _, n := range m { // want `order of a map`
		if some += n; some > 10 {
			break
		}
	}
	for name := range maps.Keys(m) { // want `\(maps.Keys\)`
		b.Balance(ctx, name)
	}
	b.Balance(ctx, slices.Collect(maps.Keys(m))[0]) // want `\(maps.Keys\)`
	b.Balance(ctx, util.Keys(m)[0])                 // want `\(util.Keys -> range\)`
	for name := range m {                           // want `order of a map`
		return name, nil
	}
	return last, nil
}

//do:orchestrator
func orderIsLost(ctx context.Context, m map[string]int, wanted string) (int, error) {
	for _, name := range slices.Sorted(maps.Keys(m)) {
		b.Balance(ctx, name)
	}
	names := make([]string, 0, len(m))
	for name, n := range m {
		if n > 0 {
			names = append(names, name)
		}
	}
	if len(names) > 1 {
		sort.Strings(names)
	}
	filled, i := make([]string, len(m)), 0
	for name := range m {
		filled[i] = name
		i++
	}
	sort.Slice(filled, func(i, j int) bool { return filled[i] < filled[j] })
	collected := slices.Collect(maps.Keys(m))
	slices.Sort(collected)
	helped := util.Keys(m)
	slices.Sort(helped)
	b.Balance(ctx, names[0]+filled[0]+collected[0]+helped[0])

	total, most, least, found, doubled := 0, 0, 0, false, map[string]int{}
	for name, n := range m {
		if n < 0 {
			return 0, fmt.Errorf("%s is negative", name)
		}
		total += n
		least = min(least, n)
		if n > most {
			most = n
		}
		doubled[strings.ToLower(name)] = 2 * n
		delete(m, name)
	}
	for n := range maps.Values(m) {
		if n == 0 {
			found = true
			break
		}
	}
	for range m {
		b.Refund(ctx, 1)
	}
	for name, n := range m {
		if name == wanted && found {
			continue
		}
		if name == wanted {
			return n, nil
		}
	}
	return total, nil
}
