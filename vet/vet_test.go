package vet_test

import (
	"testing"

	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/dogen/dogen/vet"
)

// Each package has its findings beside their innocent twins. The libraries in
// testdata are stand-ins with the real signatures.
func TestFindings(t *testing.T) {
	analysistest.Run(t, analysistest.TestData(), vet.Analyzer,
		"example.com/retries", "example.com/libraries", "example.com/keys", "example.com/orchestrators", "example.com/ignores",
		"example.com/arguments", "example.com/requests", "example.com/transactions", "example.com/runs")
}
