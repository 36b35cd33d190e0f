package main

import (
	"strings"
	"testing"
)

func TestDemo(t *testing.T) {
	var out strings.Builder
	if err := demo(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	const want = `  charge tea 995
  ship tea
tea was shipped
  charge yacht 900000000
  refund yacht 900000000
yacht was refunded: rejected by ada
  charge lamp 4500
  refund lamp 4500
lamp was refunded: nobody answered
  charge chair 12000
  refund chair 12000
chair was refunded: cancelled
`
	if out.String() != want {
		t.Errorf("the demo printed:\n%s", &out)
	}
}
