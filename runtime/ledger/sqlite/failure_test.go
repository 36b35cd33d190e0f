package sqlite_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore/storetest"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
)

func TestNoFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for path, want := range map[string]string{
		"":                                  "must be a file",
		":memory:":                          "ledger.NewMemory",
		dir:                                 "unable to open",
		filepath.Join(dir, "missing", "db"): "unable to open",
		filepath.Join(dir, "a\x00b"):        "NUL",
	} {
		_, err := sqlite.Open(t.Context(), path)
		storetest.WantError(t, err, want)
	}
	_, err := sqlite.OpenDB(t.Context(), usersDB(t, ":memory:"))
	storetest.WantError(t, err, "must be a file")
}

func TestCorruptFileIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	sound, err := os.ReadFile("testdata/format1.db")
	storetest.Must(t, err)
	const page = 4096
	for want, data := range map[string][]byte{
		"not a database": bytes.Repeat([]byte("a shopping list\n"), 100),
		"malformed":      sound[:2*page],
	} {
		path := tempPath(t)
		storetest.Must(t, os.WriteFile(path, data, 0o600))
		_, err := sqlite.Open(t.Context(), path)
		storetest.WantError(t, err, want, path)
		if after, err := os.ReadFile(path); err != nil || !bytes.Equal(after, data) {
			t.Errorf("the file was changed (error: %v)", err)
		}
	}

	// The records' pages come after the three that opening reads.
	path := tempPath(t)
	storetest.Must(t, os.WriteFile(path, append(sound[:3*page], bytes.Repeat([]byte{0xff}, len(sound)-3*page)...), 0o600))
	_, err = open(t, path).Claim(t.Context(), storetest.NewClaim())
	storetest.WantError(t, err, "malformed")
}

func TestFullFile(t *testing.T) {
	t.Parallel()
	l := open(t, tempPath(t))
	first := storetest.Want(t, l, storetest.NewClaim(), ledger.Yours)
	storetest.Must(t, l.ExecOnWriter("PRAGMA max_page_count = 1")) // as small as it may be: the size now
	err := l.Finish(t.Context(), first, make([]byte, 1<<16))
	storetest.WantError(t, err, "disk is full")

	var refused ledger.Claim
	for err = nil; err == nil; {
		refused = storetest.NewClaim()
		_, err = l.Claim(t.Context(), refused)
	}
	if !errors.Is(err, ledger.ErrFull) {
		t.Fatalf("got %v, want ErrFull", err)
	}
	storetest.Want(t, l, storetest.Retry(first), ledger.Running)
	storetest.Must(t, l.ExecOnWriter("PRAGMA max_page_count = 1000"))
	storetest.Want(t, l, storetest.Retry(refused), ledger.Yours)
}

func TestLockedFile(t *testing.T) {
	t.Parallel()
	fakeclock.Test(t, func(t *testing.T) {
		path := tempPath(t)
		l := open(t, path)
		other, err := l.DB().Begin()
		storetest.Must(t, err)

		c := unstamped()
		_, err = l.Claim(t.Context(), c)
		storetest.WantError(t, err, "after 5s", "locked")
		wantOverloaded(t, l, c)
		storetest.Must(t, other.Rollback())
		storetest.Want(t, l, storetest.Retry(c), ledger.Yours)
	})
}

func TestOpeningALockedFile(t *testing.T) {
	t.Parallel()
	path := tempPath(t)
	db := usersDB(t, path)
	storetest.Exec(t, db, "BEGIN EXCLUSIVE")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := sqlite.Open(ctx, path)
	storetest.WantError(t, err, "locked")
}

// unstamped is for a fake clock, which stands still at the horizon.
func unstamped() ledger.Claim {
	c := storetest.NewClaim()
	c.Stamp = time.Time{}
	return c
}

func wantOverloaded(t *testing.T, l *sqlite.Ledger, c ledger.Claim) {
	t.Helper()
	_, err := l.Transact(t.Context(), c, func(*sql.Tx) ledger.Verdict { panic("the method ran") })
	if storetest.WantError(t, err, "locked", "same file"); !errors.Is(err, ledger.ErrFull) {
		t.Errorf("got %v, want ErrFull", err)
	}
}
