package parser_test

import (
	"context"
	"fmt"
	"log"

	"github.com/dogen/dogen/parser"
)

func ExampleLoad() {
	program, err := parser.Load(context.Background(), parser.Config{Dir: "../testdata/cart"}, ".")
	if err != nil {
		log.Fatal(err)
	}
	if program.Diagnostics.Failed() {
		log.Fatal(program.Diagnostics)
	}
	cart := program.Packages[0].Files[0].Interfaces[0]
	for _, m := range cart.Methods {
		fmt.Printf("%s.%s: maxRetries=%d, from the %v\n", cart.WireName, m.Name, m.Policy.MaxRetries, m.Policy.Origins["maxRetries"].Source)
	}
	// Output:
	// cart.Cart.Add: maxRetries=2, from the interface
	// cart.Cart.SetQuantity: maxRetries=2, from the interface
	// cart.Cart.Checkout: maxRetries=8, from the method
}
