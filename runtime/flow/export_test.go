package flow

import "testing"

const CompactAfter = compactAfter

// CountRecords returns how many records are stored for a run.
func (e *Engine) CountRecords(t *testing.T, id string) int {
	t.Helper()
	records, err := e.backend.records(t.Context(), id)
	if err != nil {
		t.Fatal(err)
	}
	return len(records)
}
