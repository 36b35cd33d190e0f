package storetest

import (
	"context"
	"database/sql"
	"testing"
	"time"

	"github.com/dogen/dogen/runtime/ledger"
)

// Existing checks a store's OpenExisting, on the empty database db.
func Existing[L interface {
	ledger.Inspector
	Close() error
}](t *testing.T, db *sql.DB, open, openExisting func() (L, error)) {
	exists := func(query string) bool {
		_, err := db.Exec(query)
		return err == nil
	}
	Exec(t, db, "CREATE TABLE other (n integer)")
	_, err := openExisting()
	WantError(t, err, "not a dogen ledger")
	if exists("SELECT * FROM dogen_format") {
		t.Fatal("OpenExisting created a ledger")
	}

	// A ledger of the first release, with a record that is long expired.
	server, err := open()
	Must(t, err)
	call := NewClaim()
	call.Label = "cart.Cart:Checkout"
	Want(t, server, call, ledger.Yours)
	Must(t, server.Close())
	Exec(t, db, "ALTER TABLE dogen_records DROP COLUMN label")
	Exec(t, db, "UPDATE dogen_records SET date = 1, lease = 1")

	operator, err := openExisting()
	Opened(t, operator, err)
	time.Sleep(1200 * time.Millisecond) // a collector's first round; a slow machine only makes this check weaker
	if entries, err := operator.Leased(t.Context(), 10); err != nil || len(entries) != 1 || entries[0].State != ledger.Abandoned {
		t.Fatalf("got %+v, %v; want the abandoned record", entries, err)
	}
	call = Retry(call)
	call.TakeOver = true
	Must(t, operator.Finish(t.Context(), Want(t, operator, call, ledger.Yours), []byte("found")))
	if exists("SELECT label FROM dogen_records") {
		t.Fatal("OpenExisting altered a table")
	}

	server, err = open()
	Opened(t, server, err)
	call = NewClaim()
	call.Label = "cart.Cart:Checkout:ann::order-7"
	Want(t, server, call, ledger.Yours)
	Await(t, db, "SELECT count(label) = 1 FROM dogen_records")
	Must(t, server.Finish(t.Context(), call, nil))
	Await(t, db, "SELECT count(label) = 0 FROM dogen_records")
}

// CompareLabels reports the rate of calls that have a label, as a ratio to that on a
// ledger without the column. open returns a new ledger from OpenExisting, once prepare
// has seen its database.
func CompareLabels(b *testing.B, open func(b *testing.B, prepare func(*sql.DB)) Store) {
	CompareCallers(b, func(b *testing.B) (subject, peer Store) {
		subject = labelling{open(b, func(*sql.DB) {})}
		peer = open(b, func(db *sql.DB) { Exec(b, db, "ALTER TABLE dogen_records DROP COLUMN label") })
		for _, s := range []Store{subject, peer} { // an operator's ledger checks its server at the first write
			_, err := s.Claim(b.Context(), NewClaim())
			Must(b, err)
		}
		return subject, peer
	})
}

type labelling struct{ Store }

func (l labelling) Claim(ctx context.Context, c ledger.Claim) (ledger.Record, error) {
	c.Label = "cart.Cart:Checkout"
	return l.Store.Claim(ctx, c)
}
