package main

import (
	"os"
	"strings"
	"testing"
)

func TestOnlyTheNaiveLoopAndRetryableRunTwice(t *testing.T) {
	for i, mayRunTwice := range []bool{true, false, false, true} {
		if got := measure(t.Context(), callers[i].call); got.doubles > 0 != mayRunTwice || got.sends <= calls {
			t.Errorf("%s: %+v", callers[i].name, got)
		}
	}
}

func TestTheREADMEShowsWhatTheDemoPrints(t *testing.T) {
	var table strings.Builder
	if err := report(t.Context(), &table); err != nil {
		t.Fatal(err)
	}
	readme, err := os.ReadFile("../../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(strings.ReplaceAll(string(readme), "\r\n", "\n"), table.String()) {
		t.Errorf("the README lacks:\n%s", &table)
	}
}
