package sqlite_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
)

// A dispatcher makes the claims in a real service.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "shop")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	for start := range uint64(2) {
		l, err := sqlite.Open(ctx, filepath.Join(dir, "shop.db"), ledger.Retention(5*time.Minute, 72*time.Hour))
		if err != nil {
			log.Fatal(err)
		}
		record, err := l.Claim(ctx, ledger.Claim{ID: ledger.Digest{1}, Owner: start})
		fmt.Println(record.State, err)
		l.Close()
	}
	// Output:
	// yours <nil>
	// taken <nil>
}
