package sqlstore

import "github.com/dogen/dogen/runtime/ledger"

// OnePerRecord returns the first write to each record of a group, for a store that
// applies a group all at once. It marks the others to be made again alone.
func OnePerRecord(group []*Write) []*Write {
	if len(group) < 2 {
		return group
	}
	first, seen := make([]*Write, 0, len(group)), make(map[ledger.Digest]bool, len(group))
	for _, w := range group {
		if w.RetryAlone = seen[w.Claim.ID]; !w.RetryAlone {
			seen[w.Claim.ID] = true
			first = append(first, w)
		}
	}
	return first
}
