package valkey_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore/storetest"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/ledgertest"
	"github.com/dogen/dogen/runtime/ledger/valkey"
)

func TestMain(m *testing.M) {
	// The client's delayed look at a cluster sleeps for up to a second, even after Close.
	goleak.VerifyTestMain(testserver.Run(m), goleak.IgnoreAnyFunction("github.com/valkey-io/valkey-go.(*call).LazyDo.func1"))
}

const records = "{dogen}:records"

func open(t testing.TB, url string, opts ...ledger.Option) *valkey.Ledger {
	t.Helper()
	l, err := valkey.Open(t.Context(), url, opts...)
	return storetest.Opened(t, l, err)
}

func urlOf(server *testserver.Valkey) string { return "redis://" + server.Addr() }

func do(t testing.TB, server *testserver.Valkey, command ...string) any {
	t.Helper()
	reply, err := server.Do(command...)
	storetest.Must(t, err)
	return reply
}

func await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never true: %s", what)
		}
	}
}

func awaitInfo(t testing.TB, server *testserver.Valkey, text string, command ...string) {
	t.Helper()
	await(t, text, func() bool { return strings.Contains(do(t, server, command...).(string), text) })
}

func TestConformance(t *testing.T) {
	t.Parallel()
	server := testserver.SharedValkey(t)
	ledgertest.Run(t, func(t *testing.T, config ledgertest.Config) []ledger.Ledger {
		url, retention := server.NewDatabase(t), ledger.Retention(config.Random, config.Chosen)
		return []ledger.Ledger{open(t, url, retention), open(t, url, retention)}
	})
}

func TestReopeningMovesNoHorizon(t *testing.T) {
	t.Parallel()
	url, early := testserver.SharedValkey(t).NewDatabase(t), storetest.NewClaim()
	l := open(t, url)
	storetest.Want(t, l, early, ledger.Stale)
	c, unsent := storetest.Want(t, l, storetest.NewClaim(), ledger.Yours), storetest.NewClaim()
	storetest.Must(t, l.Close())
	_, err := l.Claim(t.Context(), unsent)
	storetest.WantError(t, err, "closed")

	l = open(t, url)
	storetest.Want(t, l, storetest.Retry(c), ledger.Running)
	storetest.Want(t, l, unsent, ledger.Yours)
}

func TestOpenExistingChangesNothing(t *testing.T) {
	t.Parallel()
	server := testserver.StartValkey(t)
	_, err := valkey.OpenExisting(t.Context(), urlOf(server))
	storetest.WantError(t, err, "holds no ledger")
	if size := do(t, server, "DBSIZE"); size != int64(0) {
		t.Fatalf("the database has %v keys", size)
	}

	l := open(t, urlOf(server))
	c := storetest.Want(t, l, storetest.NewClaim(), ledger.Yours)
	storetest.Must(t, l.Close())
	do(t, server, "SAVE")
	server.Kill()
	storetest.Must(t, server.Start())
	before := do(t, server, "HGET", records, "state")
	l, err = valkey.OpenExisting(t.Context(), urlOf(server))
	entry, err := storetest.Opened(t, l, err).Lookup(t.Context(), c.ID)
	if after := do(t, server, "HGET", records, "state"); err != nil || entry.State != ledger.Running || after != before {
		t.Fatalf("the record is %v (error: %v), and the state went from %q to %q", entry.State, err, before, after)
	}
}

func TestABacklogIsCollected(t *testing.T) {
	t.Parallel()
	server := testserver.StartValkey(t)
	l := open(t, urlOf(server))
	for i := range 2100 {
		c := storetest.Want(t, l, storetest.NewClaim(), ledger.Yours)
		storetest.Must(t, l.Finish(t.Context(), c, make([]byte, max(0, 20-i)<<16)))
	}
	open(t, urlOf(server), ledger.Retention(time.Millisecond, time.Hour))
	await(t, "only the state is left", func() bool {
		return do(t, server, "HLEN", records) == int64(1) && do(t, server, "DBSIZE") == int64(1)
	})
}

// The bytes stand for users' data, so they must never be written anew.
func TestFormat1(t *testing.T) {
	t.Parallel()
	server := testserver.StartValkey(t)
	const (
		fingerprint, owner = "fingerprint.....", "\x80\x00\x00\x00\x00\x00\x00\x07"
		year2020, year2200 = "\x43\x16\x6c\x23\x07\xe9\x00\x00", "\x43\x39\xc9\x38\x60\xf8\x40\x00"
		none, finished     = "\x00\x00\x00\x00\x00\x00\x00\x00", "\xbf\xf0\x00\x00\x00\x00\x00\x00"
		head               = fingerprint + owner + "\x01" + year2020
	)
	do(t, server, "HSET", records, "state", "1 1577836800000000 1577836800000000 9 elsewhere",
		"taken...........", head+none, "running.........", head+year2200+"label",
		"abandoned.......", head+year2020+"label", "finished........", head+finished+"\x00tea")
	l := open(t, urlOf(server), ledger.Retention(storetest.Ages, storetest.Ages))
	for id, want := range map[string]string{"taken...........": "", "running.........": "label", "abandoned.......": "label", "finished........": "\x00tea"} {
		e, err := l.Lookup(t.Context(), ledger.Digest([]byte(id)))
		if err != nil || !strings.HasPrefix(id, e.State.String()) || e.Label+string(e.Outcome) != want ||
			string(e.Fingerprint[:]) != fingerprint || !e.Chosen || e.Date.UTC().Year() != 2020 {
			t.Errorf("%s is %+v (error: %v)", id, e, err)
		}
	}
	storetest.Must(t, l.Finish(t.Context(), ledger.Claim{ID: ledger.Digest([]byte("running.........")), Owner: 1<<63 | 7}, nil))
}

func TestOpenHeedsItsContext(t *testing.T) {
	t.Parallel()
	server := testserver.StartValkey(t)
	do(t, server, "CLIENT", "PAUSE", "60000")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := valkey.Open(ctx, urlOf(server)); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, want the context's error", err)
	}
}
