package main

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestCountsSurviveARestart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "counters.db")
	for _, want := range []string{"tea 1\ntea 2\nTea 1\n", "tea 3\ntea 4\nTea 2\n"} {
		var got strings.Builder
		if err := run(t.Context(), &got, path, []string{"tea", "tea", "Tea"}); err != nil || got.String() != want {
			t.Fatalf("got %q, %v; want %q", &got, err, want)
		}
	}
}
