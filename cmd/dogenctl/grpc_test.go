package main

import (
	"testing"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/operator"
)

func TestResolvingAGRPCCall(t *testing.T) {
	l, db := create(t, "sqlite")
	const service = operator.GRPCPrefix + "bank.Bank"
	for encoded, want := range map[string]string{"CCo=": "\x08\x2a", "": ""} {
		key := "k" + encoded
		c := ledger.Claim{ID: wire.RecordID("", service, "", "Deposit", key), Owner: 1, Chosen: true, Lease: time.Microsecond}
		_, err := l.Claim(t.Context(), c)
		must(t, err)
		resolve := []string{"ledger", "resolve", "-y", "--db", db, "--service", service, "--method", "Deposit", "--key", key}
		contains(t, ctl(t, 2, "", append(resolve, "--result", "42")...), "a gRPC client cannot read")
		contains(t, ctl(t, 2, "", append(resolve, "--grpc-reply", "/w==")...), "not in protobuf")
		ctl(t, 0, "", append(resolve, "--grpc-reply", encoded)...)
		if call, err := operator.FindID(t.Context(), l, c.ID); err != nil || call.State != operator.Finished || string(call.Body) != want {
			t.Errorf("after --grpc-reply %q: %+v, %v", encoded, call, err)
		}
	}
}
