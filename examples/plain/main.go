// Plain makes an existing HTTP handler and client safe to retry, with no generated
// code. The first reply is lost, and the card is charged once.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

func main() {
	var charges atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("POST /charges", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, "charge %d", charges.Add(1))
	})

	handler := do.Middleware(ledger.NewMemory(), do.ReplayResult())(mux)

	server := httptest.NewServer(loseFirstReply(handler))
	defer server.Close()

	client := &http.Client{Transport: do.RoundTripper(nil, do.DeduplicatingHosts("127.0.0.1"))}

	response, err := client.PostForm(server.URL+"/charges", url.Values{"cents": {"500"}})
	if err != nil {
		log.Panic(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		log.Panic(err)
	}
	fmt.Printf("%s: %s\n", response.Status, body)
	fmt.Println("replayed:", response.Header.Get("Idempotent-Replayed"))
	fmt.Println("charges:", charges.Load())
}

func loseFirstReply(next http.Handler) http.Handler {
	var lost atomic.Bool
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !lost.Swap(true) {
			next.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(w, r)
	})
}
