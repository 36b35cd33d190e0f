package flow_test

import (
	"context"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/stub"
)

// uploader returns a stub's method with an upload, which counts its runs and returns the bytes.
func uploader(runs *atomic.Int64) func(context.Context, string) (string, error) {
	service := stub.Service{Name: "files", Methods: []stub.Method{{Name: "Upload", Timeout: time.Minute, ReplayResult: true, StreamIn: true}}}
	upload := stub.HandleStream("Upload", func(_ context.Context, runs *atomic.Int64, _ *struct{}, streams *stub.Streams) (stub.Results, error) {
		runs.Add(1)
		data, err := io.ReadAll(streams.In)
		return stub.Results{new(string(data))}, err
	})
	d := stub.NewDispatcher(service, []stub.Handler[*atomic.Int64]{upload}, runs, ledger.NewMemory(), nil)
	c := stub.NewClient(do.InProcess(d), service, nil)
	return func(ctx context.Context, text string) (echo string, err error) {
		err = c.CallStream(ctx, "Upload", &struct{}{}, stub.Streams{In: strings.NewReader(text)}, &echo)
		return echo, err
	}
}

func TestAStreamIsNoStep(t *testing.T) {
	var runs atomic.Int64
	r := newRig(t)
	r.start(uploader(&runs))
	r.wantStopped("call it inside flow.Step")
	if runs.Load() != 0 {
		t.Error("the call was sent")
	}
}

func TestAnUploadInsideAStepKeepsItsKey(t *testing.T) {
	var runs atomic.Int64
	upload, r := uploader(&runs), newRig(t)
	fn := func(run context.Context, _ string) (string, error) {
		return flow.Step(run, "upload", func(ctx context.Context) (string, error) {
			echo, err := upload(ctx, "hello")
			if !r.release.Load() {
				r.reached <- struct{}{}
				<-run.Done()
				return "", run.Err()
			}
			return echo, err
		})
	}
	r.interrupt(fn)
	r.deploy(fn)
	r.wantResult("hello")
	if runs.Load() != 1 {
		t.Errorf("the method ran %d times", runs.Load())
	}
}

func TestTheRedoOfAnUploadInsideAStepKeepsItsTicketsKey(t *testing.T) {
	var runs atomic.Int64
	upload, r := uploader(&runs), newRig(t)
	ticket := do.Ticket((&wire.Ticket{Key: "random", Stamp: time.Now(), Sent: time.Now()}).Encode())
	if _, err := upload(do.Redo(t.Context(), ticket), "hello"); err != nil {
		t.Fatal(err)
	}
	r.start(func(ctx context.Context, _ string) (string, error) {
		return flow.Step(ctx, "redo", func(ctx context.Context) (string, error) { return upload(do.Redo(ctx, ticket), "hello") })
	})
	r.wantResult("hello")
	if runs.Load() != 1 {
		t.Errorf("the method ran %d times", runs.Load())
	}
}
