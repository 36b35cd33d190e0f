package valkey_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore/storetest"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/valkey"
)

func TestErrorsNameTheCauseAndNeverThePassword(t *testing.T) {
	t.Parallel()
	down, up := testserver.FreeAddr(t), testserver.SharedValkey(t).Addr()
	for url, want := range map[string]string{
		"redis://app:hunter2@" + down:                          "refused",
		"redis://app:hunter2@" + up:                            "WRONGPASS",
		"redis://app:%hunter2@" + down:                         "cannot parse the URL",
		"redis://app:x/hunter2@" + down:                        "cannot parse the URL",
		"redis://" + down + "?hunter2@" + down:                 "cannot parse the URL",
		"hunter2:hunter2@" + down:                              "cannot parse the URL",
		"http://app:hunter2@" + down:                           "invalid URL scheme",
		"redis://app:hunter2@" + down + "/hunter2":             "invalid database number",
		"redis://app:hunter2@" + down + "?dial_timeout=hunter": "invalid dial timeout",
	} {
		_, err := valkey.Open(t.Context(), url)
		if storetest.WantError(t, err, want); strings.Contains(err.Error(), "hu") {
			t.Errorf("the error shows the password: %v", err)
		}
	}
	_, err := valkey.Open(t.Context(), "redis://"+up, ledger.Retention(0, -time.Hour))
	storetest.WantError(t, err, "random keys", "chosen keys")
}

func TestAnUnsafeOrDamagedStoreIsRefused(t *testing.T) {
	t.Parallel()
	server := testserver.StartValkey(t)
	for _, policy := range []string{"allkeys-lru", "volatile-ttl"} {
		do(t, server, "CONFIG", "SET", "maxmemory-policy", policy)
		_, err := valkey.Open(t.Context(), urlOf(server))
		storetest.WantError(t, err, policy, "noeviction")
	}
	do(t, server, "CONFIG", "SET", "maxmemory-policy", "noeviction")

	l := open(t, urlOf(server))
	for state, want := range map[string]string{"2 and more": "format 2, which is newer than format 1; upgrade dogen", "1 x": "corrupt"} {
		do(t, server, "HSET", records, "state", state)
		_, err := valkey.Open(t.Context(), urlOf(server))
		storetest.WantError(t, err, want)
		_, err = l.Claim(t.Context(), storetest.NewClaim())
		storetest.WantError(t, err, want)
		if do(t, server, "HGET", records, "state") != state || do(t, server, "HLEN", records) != int64(1) {
			t.Errorf("the ledger with the state %q was changed", state)
		}
	}
}

func TestAReplicaIsRefusedEvenIfItIsWritable(t *testing.T) {
	t.Parallel()
	server := testserver.StartValkey(t, "--replica-read-only", "no")
	l := open(t, urlOf(server))
	c := storetest.Want(t, l, storetest.NewClaim(), ledger.Yours)
	do(t, server, append([]string{"REPLICAOF"}, strings.Split(testserver.FreeAddr(t), ":")...)...)
	_, err := valkey.Open(t.Context(), urlOf(server))
	storetest.WantError(t, err, "is a replica")
	for _, c := range []ledger.Claim{c, storetest.NewClaim()} {
		_, err = l.Claim(t.Context(), c)
		storetest.WantError(t, err, "is a replica")
	}
	await(t, "the ledger has hung up", func() bool {
		return strings.Contains(do(t, server, "INFO", "clients").(string), "connected_clients:1\r")
	})
}

func TestAFullServerRefusesOnlyWhatNeedsRoom(t *testing.T) {
	t.Parallel()
	server := testserver.StartValkey(t)
	l := open(t, urlOf(server))
	finished, released := storetest.Want(t, l, storetest.NewClaim(), ledger.Yours), storetest.Want(t, l, storetest.NewClaim(), ledger.Yours)
	do(t, server, "CONFIG", "SET", "maxmemory", "1")

	refused := storetest.NewClaim()
	_, err := l.Claim(t.Context(), refused)
	for _, err := range []error{err, l.Finish(t.Context(), finished, []byte("outcome"))} {
		if storetest.WantError(t, err, "maxmemory"); !errors.Is(err, ledger.ErrFull) {
			t.Fatalf("got %v, want ErrFull", err)
		}
	}
	storetest.Must(t, errors.Join(l.Renew(t.Context(), finished), l.Finish(t.Context(), finished, nil), l.Release(t.Context(), released)))
	storetest.Want(t, l, storetest.Retry(finished), ledger.Finished)
	open(t, urlOf(server), ledger.Retention(time.Millisecond, time.Hour))
	await(t, "the full server has dropped its records", func() bool { return do(t, server, "HLEN", records) == int64(1) })

	do(t, server, "CONFIG", "SET", "maxmemory", "0")
	storetest.Want(t, l, storetest.Retry(refused), ledger.Yours)
}
