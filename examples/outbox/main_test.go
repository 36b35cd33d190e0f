package main

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestAHoldRunsOutAndTheSaleMailsATicket(t *testing.T) {
	const want = "Ann holds the seat\nher hold ran out, and Bob holds it\nmailed the ticket for A1 to Bob\n"
	var got strings.Builder
	if err := run(t.Context(), &got, filepath.Join(t.TempDir(), "show.db")); err != nil || got.String() != want {
		t.Fatalf("got %q, %v; want %q", &got, err, want)
	}
}
