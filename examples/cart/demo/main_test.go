package main

import (
	"os"
	"strings"
	"testing"
)

func TestOnlyTheNaiveLoopAndRetryableRunTwice(t *testing.T) {
	for i, mayRunTwice := range []bool{true, false, false, true, false, false} {
		if got := measure(t.Context(), callers[i].call, callers[i].outage); got.doubles > 0 != mayRunTwice || got.sends <= calls {
			t.Errorf("%s: %+v", callers[i].name, got)
		}
	}
}

func TestSettlingLeavesNothingUnknown(t *testing.T) {
	without, with := measure(t.Context(), checkout, retries), measure(t.Context(), checkoutAndSettle, retries)
	if without.errors == 0 || with.errors != 0 || with.runs != calls {
		t.Errorf("without settling: %+v; with: %+v", without, with)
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
