package generator_test

import (
	"context"
	"fmt"
	"log"
	"path/filepath"

	"github.com/dogen/dogen/generator"
	"github.com/dogen/dogen/parser"
)

// This is what dogen --check does. To write the files, pass the changes to Apply.
func ExamplePlan() {
	program, err := parser.Load(context.Background(), parser.Config{Dir: "../testdata/cart"})
	if err != nil {
		log.Fatal(err)
	}
	changes, err := generator.Plan(program)
	if err != nil {
		log.Fatal(err, program.Diagnostics)
	}
	for _, c := range changes {
		fmt.Println(filepath.Base(c.Path), "is out of date")
	}
	// Output: cart.dogen.go is out of date
}
