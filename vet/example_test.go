package vet_test

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/dogen/dogen/vet"
)

func ExampleCheck() {
	findings, err := vet.Check(context.Background(), vet.Config{}, "./testdata/greeter")
	if err != nil {
		fmt.Println(err)
	}
	for _, f := range findings {
		fmt.Printf("%s:%d: %s\n", filepath.Base(f.Pos.Filename), f.Pos.Line, f.Message)
	}
	// Output: greeter.go:10: orchestrator Greet reads the clock (greeter.isMorning -> time.Now); use flow.Now
}
