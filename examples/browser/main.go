// Browser serves a page with a Pay button, and on another origin the shop that it calls.
// Two of every three replies are lost, and yet each click charges once. In this folder, run:
//
//	go tool dogen typescript -o page/client.ts
//	npx -p typescript tsc -p page
//	go run .
package main

import (
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

func main() {
	listen := func(addr string, h http.Handler) {
		log.Fatal((&http.Server{Addr: addr, Handler: h, ReadTimeout: 30 * time.Second}).ListenAndServe())
	}
	var replies atomic.Int64
	go listen("127.0.0.1:8081", loseReplies(newAPI(new(till), "http://127.0.0.1:8080"), func() bool { return replies.Add(1)%3 != 0 }))
	log.Print("open http://127.0.0.1:8080")
	listen("127.0.0.1:8080", http.FileServer(http.Dir("page")))
}

func newAPI(shop Shop, pageOrigin string) http.Handler {
	mux := http.NewServeMux()
	d := NewShopDispatcher(shop, ledger.NewMemory(), do.AllowOrigins(pageOrigin))
	mux.Handle(d.Path(), d)
	return mux
}

// loseReplies is a bad connection. When lose says so, a call is served, and its reply is lost.
func loseReplies(next http.Handler, lose func() bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost || !lose() {
			next.ServeHTTP(w, r)
			return
		}
		next.ServeHTTP(httptest.NewRecorder(), r)
		log.Printf("lost the reply to %q", r.URL.Path)
		panic(http.ErrAbortHandler)
	})
}
