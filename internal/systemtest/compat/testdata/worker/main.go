// Command worker drives runs with the released dogen. It starts the run "stuck", which
// it never finishes, and finishes any other that it gets. It ends with its input.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/dogen/dogen/runtime/flow"
)

func main() {
	ctx := context.Background()
	e, err := flow.OpenPostgres(ctx, os.Args[1], flow.Process("released"))
	if err != nil {
		log.Fatal(err)
	}
	relay := flow.Register(e, "relay", func(ctx context.Context, id string) (string, error) {
		first, _ := flow.Step(ctx, "first", func(context.Context) (string, error) { return "released", nil })
		return flow.Step(ctx, "second", func(ctx context.Context) (string, error) {
			if id == "stuck" {
				fmt.Println("stuck")
				<-ctx.Done()
			}
			return first + " then released", nil
		})
	})
	if err := e.Launch(); err != nil {
		log.Fatal(err)
	}
	if err := relay.Start(ctx, "stuck", "stuck"); err != nil {
		log.Fatal(err)
	}
	io.Copy(io.Discard, os.Stdin)
}
