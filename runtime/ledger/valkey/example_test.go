package valkey_test

import (
	"context"
	"log"
	"os"

	"github.com/dogen/dogen/runtime/ledger/valkey"
)

func ExampleOpen() {
	ctx := context.Background()
	l, err := valkey.Open(ctx, os.Getenv("VALKEY_URL")) // redis://user:password@host:6379/0
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()
}
