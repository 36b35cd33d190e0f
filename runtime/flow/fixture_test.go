package flow_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
)

// A fixture is never written again: it stands for the files that users have. A new
// format gets a new one beside it.
var newFixture = flag.String("new-fixture", "", "write a history to testdata/`name`.db.gz, and what it saw to name.txt")

// everyRecord leaves a history with each kind of record and of error, and ends in
// a call that is in flight. It returns all that it saw.
func (r *rig) everyRecord(seen *[]string) code {
	r.options = []flow.Option{flow.ErrorType[*LimitError]("limit")}
	return func(ctx context.Context, in string) (string, error) {
		see := func(value any, err error) {
			*seen = append(*seen, fmt.Sprintf("%s %s %v | %v | %s", flow.Now(ctx).Format(time.RFC3339Nano), flow.NewID(ctx), value, err, branchOf(err)))
		}
		see(in, nil)
		see(r.bank.Charge(ctx, "ada"))
		see(r.bank.Charge(ctx, "declined"))
		see(r.bank.Charge(ctx, "panic"))
		see(flow.Changed(ctx, "mail"), r.bank.Mail(ctx, flow.NewID(ctx)))
		see(nil, r.bank.Refund(do.WithKey(ctx, "mine"), "ada"))
		see(nil, flow.Sleep(ctx, time.Millisecond))
		see(flow.Step(ctx, "clock", func(context.Context) (int64, error) { return time.Now().UnixNano(), nil }))
		see(flow.Step(ctx, "fail", func(context.Context) (int, error) { return 0, fmt.Errorf("step: %w", &LimitError{7}) }))
		see(all(r.charges("a", "b"), all(r.charges("limit")))(ctx))
		_, err := r.bank.Echo(ctx, map[string]any{"last": []int{1, 2}})
		return "finished", err
	}
}

func TestWriteFixture(t *testing.T) {
	if *newFixture == "" {
		t.Skip("only with -new-fixture")
	}
	r := newRig(t)
	r.inject(func(ctx context.Context, a *do.Attempt, deliver func() *do.Reply) (*do.Reply, error) {
		switch {
		case len(r.sent()) <= 2:
			return refuse(ctx, a, deliver)
		case a.Method == "Echo":
			return r.holdReply(ctx, a, deliver)
		}
		return deliver(), nil
	})
	var seen []string
	r.interrupt(r.everyRecord(&seen))
	seen = append(seen, r.sent()[len(r.sent())-1].Key)
	r.deploy(r.charge)
	r.wantStopped("returned before step 2")
	must(t, r.engine.Close())

	content, err := os.ReadFile(r.where)
	must(t, err)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err = packer.Write(content)
	name := filepath.Join("testdata", *newFixture)
	must(t, errors.Join(err, packer.Close(),
		os.WriteFile(name+".db.gz", packed.Bytes(), 0o644), os.WriteFile(name+".txt", []byte(strings.Join(seen, "\n")+"\n"), 0o644)))
}

// rigOnFixture returns a rig whose run is the fixture's, and is stopped.
func rigOnFixture(t *testing.T, name string) *rig {
	t.Parallel()
	packed, err := os.Open(filepath.Join("testdata", name+".db.gz"))
	must(t, err)
	defer packed.Close()
	unpacker, err := gzip.NewReader(packed)
	must(t, err)
	content, err := io.ReadAll(unpacker)
	must(t, err)
	r := rigOn(t, filepath.Join(t.TempDir(), "runs.db"))
	must(t, os.WriteFile(r.where, content, 0o600))
	r.engine = r.open()
	return r
}

func TestReplayingFormat1(t *testing.T) {
	r := rigOnFixture(t, "format1")
	want, err := os.ReadFile("testdata/format1.txt")
	must(t, err)
	open := r.history()[len(r.history())-1]

	var seen []string
	r.mend(r.everyRecord(&seen))
	r.wantResult("finished")
	r.wantEffects()
	sent := r.sent()
	if len(sent) != 1 || !sent[0].Stamp.Equal(open.Began) {
		t.Fatalf("sent %+v, want only the open call, dated %v", sent, open.Began)
	}
	wantList(t, "seen", append(seen, sent[0].Key), strings.FieldsFunc(string(want), func(r rune) bool { return r == '\r' || r == '\n' })...)
}

func TestAnUnreadableHistoryStopsTheRun(t *testing.T) {
	t.Parallel()
	for record, reason := range map[string]string{
		`{"format":2,"kind":7}`:      "has format 2, and this release of dogen reads up to 1",
		`{"format":1,"kind":"what"}`: `damaged: it has a record of the kind "what"`,
		`{"format":1,`:               "damaged",
	} {
		t.Run(reason, func(t *testing.T) {
			r := rigOnFixture(t, "format1")
			db, err := sql.Open("sqlite", r.where)
			must(t, err)
			_, err = db.Exec(`UPDATE operation_outputs SET output = ? WHERE function_id = 3`, record)
			must(t, errors.Join(err, db.Close()))

			r.mend(r.everyRecord(new([]string)))
			r.wantStopped(reason)
			_, err = r.engine.History(r.ctx, "run")
			wantError(t, err, reason)
			if len(r.sent()) != 0 {
				t.Errorf("sent %+v", r.sent())
			}
		})
	}
}
