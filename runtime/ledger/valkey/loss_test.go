package valkey_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore/storetest"
	"github.com/dogen/dogen/runtime/ledger"
)

// lostCalls makes a call with each kind of key.
func lostCalls(t *testing.T, l ledger.Ledger) []ledger.Claim {
	random, chosen := storetest.NewClaim(), storetest.NewClaim()
	chosen.Chosen = true
	return []ledger.Claim{storetest.Want(t, l, random, ledger.Yours), storetest.Want(t, l, chosen, ledger.Yours)}
}

// wantRefused checks that neither a retry nor the owner's own repeat may run, and
// that a new call may.
func wantRefused(t *testing.T, l ledger.Ledger, lost []ledger.Claim) {
	t.Helper()
	for _, c := range lost {
		storetest.Want(t, l, storetest.Retry(c), ledger.Stale)
		storetest.Want(t, l, c, ledger.Stale)
	}
	storetest.Want(t, l, storetest.NewClaim(), ledger.Yours)
}

func TestAFlushIsNoticedAndLogged(t *testing.T) {
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	server := testserver.StartValkey(t)
	l := open(t, urlOf(server))
	for _, command := range [][]string{{"FLUSHALL"}, {"DEL", records}, {"SWAPDB", "0", "1"}} {
		lost := lostCalls(t, l)
		do(t, server, command...)
		wantRefused(t, l, lost)
	}
	storetest.Must(t, l.Close())
	if n := strings.Count(log.String(), "may have lost records"); n != 3 {
		t.Errorf("3 losses were logged %d times:\n%s", n, &log)
	}
}

func TestARestart(t *testing.T) {
	t.Parallel()
	server := testserver.StartValkey(t)
	l := open(t, urlOf(server))
	for _, saved := range []bool{false, true} {
		kept := storetest.Want(t, l, storetest.NewClaim(), ledger.Yours)
		if saved {
			do(t, server, "SAVE")
		}
		lost := lostCalls(t, l)
		server.Kill()
		_, err := l.Claim(t.Context(), storetest.NewClaim())
		storetest.WantError(t, err, "refused")
		storetest.Must(t, l.Close())
		storetest.Must(t, server.Start())

		l = open(t, urlOf(server)) // it has seen nothing, so only the store can tell
		wantRefused(t, l, lost)
		if saved {
			storetest.Want(t, l, storetest.Retry(kept), ledger.Running)
		}
	}
}

func TestARestoreIntoTheRunningServer(t *testing.T) {
	t.Parallel()
	server := testserver.StartValkey(t)
	l := open(t, urlOf(server))
	backup := do(t, server, "DUMP", records).(string)
	lost := lostCalls(t, l)
	do(t, server, "RESTORE", records, "0", backup, "REPLACE")
	wantRefused(t, l, lost)
}

func follow(t *testing.T, replica, primary *testserver.Valkey) {
	do(t, replica, append([]string{"REPLICAOF"}, strings.Split(primary.Addr(), ":")...)...)
	awaitInfo(t, replica, "master_link_status:up", "INFO", "replication")
}

func TestALaggingReplicaIsPromoted(t *testing.T) {
	t.Parallel()
	for name, andBack := range map[string]bool{"once": false, "and then the first primary again": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first, second := testserver.StartValkey(t), testserver.StartValkey(t)
			l := open(t, urlOf(first))
			kept := storetest.Want(t, l, storetest.NewClaim(), ledger.Yours)
			follow(t, second, first)
			storetest.Want(t, l, kept, ledger.Yours)
			state := do(t, first, "HGET", records, "state")
			await(t, "the replica has caught up", func() bool { return do(t, second, "HGET", records, "state") == state })
			do(t, second, "REPLICAOF", "NO", "ONE")
			lost := lostCalls(t, l)
			storetest.Must(t, l.Close())

			primary := second
			if andBack { // the same process as before, with the replica's data
				follow(t, first, second)
				do(t, first, "REPLICAOF", "NO", "ONE")
				primary = first
			}
			l = open(t, urlOf(primary))
			wantRefused(t, l, lost)
			storetest.Want(t, l, storetest.Retry(kept), ledger.Running)
		})
	}
}

func TestOnAClusterWhoseSlotMoves(t *testing.T) {
	t.Parallel()
	var nodes [2]*testserver.Valkey
	var ids, buses [2]string
	for i := range nodes {
		_, buses[i], _ = strings.Cut(testserver.FreeAddr(t), ":")
		nodes[i] = testserver.StartValkey(t, "--cluster-enabled", "yes", "--cluster-port", buses[i])
		ids[i] = do(t, nodes[i], "CLUSTER", "MYID").(string)
	}
	from, to := nodes[0], nodes[1]
	host, port, _ := strings.Cut(to.Addr(), ":")
	do(t, from, "CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	do(t, from, "CLUSTER", "MEET", host, port, buses[1])
	for _, node := range nodes {
		awaitInfo(t, node, "cluster_state:ok", "CLUSTER", "INFO")
	}
	l := open(t, urlOf(to))
	kept, unsent := storetest.Want(t, l, storetest.NewClaim(), ledger.Yours), storetest.NewClaim()

	slot := fmt.Sprint(do(t, from, "CLUSTER", "KEYSLOT", records))
	do(t, to, "CLUSTER", "SETSLOT", slot, "IMPORTING", ids[0])
	do(t, from, "CLUSTER", "SETSLOT", slot, "MIGRATING", ids[1])
	do(t, from, "MIGRATE", host, port, "", "0", "60000", "KEYS", records, "{dogen}:random")
	do(t, to, "CLUSTER", "SETSLOT", slot, "NODE", ids[1])
	do(t, from, "CLUSTER", "SETSLOT", slot, "NODE", ids[1])

	storetest.Want(t, l, storetest.Retry(kept), ledger.Running)
	wantRefused(t, l, []ledger.Claim{unsent})
}

func TestAReturnToAnOldPrimary(t *testing.T) {
	t.Parallel()
	server := testserver.StartValkey(t)
	l := open(t, urlOf(server))
	replica := do(t, server, "DUMP", records).(string)
	other := open(t, urlOf(server)) // takes the old primary well past its replica, unseen by l
	for range 20 {
		lostCalls(t, other)
	}
	storetest.Must(t, other.Close())
	oldPrimary := do(t, server, "DUMP", records).(string)
	do(t, server, "RESTORE", records, "0", replica, "REPLACE")
	state := strings.Fields(do(t, server, "HGET", records, "state").(string))
	do(t, server, "HSET", records, "state", strings.Join(append(state[:4], "promoted"), " "))
	_, err := l.Claim(t.Context(), storetest.NewClaim())
	storetest.Must(t, err)

	lost := lostCalls(t, l)
	do(t, server, "RESTORE", records, "0", oldPrimary, "REPLACE")
	wantRefused(t, l, lost)
}
