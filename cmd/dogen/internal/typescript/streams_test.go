package typescript_test

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"

	"github.com/dogen/dogen/internal/testkit/files"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// testStreams serves testdata/drivers/streams.ts, which does the checking. With the header Cut,
// a proxy ends the reply to a call's first attempt cleanly, after that many bytes.
func testStreams(t *testing.T, h host, run runner) {
	ended := make(chan struct{}, 10)
	d := files.NewFilesDispatcher(files.Impl{Ended: func() { ended <- struct{}{} }}, ledger.NewMemory(), do.AllowOrigins(pages))
	var seen sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cut, err := strconv.ParseInt(r.Header.Get("Cut"), 10, 64)
		if _, again := seen.LoadOrStore(r.Header.Get("Idempotency-Key"), true); again || err != nil {
			d.ServeHTTP(w, r)
			return
		}
		reply := httptest.NewRecorder()
		d.ServeHTTP(reply, r)
		if maps.Copy(w.Header(), reply.Header()); r.Header.Get("Accept") != "application/vnd.dogen.stream" {
			w.Header().Set("Content-Length", "1000") // a reply that is no stream can only break off
		}
		_, _ = io.CopyN(w, reply.Body, cut) // it may be shorter
	}))
	defer server.Close()
	var faults []string
	run(t, "streams", []any{server.URL, h.name}, &faults)
	for _, fault := range faults {
		t.Error(fault)
	}
	<-ended // by leaving the loop
	<-ended // by the signal
}
