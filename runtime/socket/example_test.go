package socket_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/socket"
)

func Example() {
	ctx := context.Background()
	d := probe.NewProbeDispatcher(new(probe.Impl), ledger.NewMemory())
	mux := http.NewServeMux()

	handler := socket.NewHandler(d)
	mux.Handle(d.Path(), handler) // in place of d

	server := httptest.NewServer(mux)
	defer server.Close()

	transport := socket.NewTransport(server.URL) // in place of do.HTTP
	defer transport.Close()

	fmt.Println(probe.NewProbeClient(transport).Once(ctx, 0))

	if err := handler.Shutdown(ctx); err != nil {
		log.Print(err)
	}
	// Output: 1 <nil>
}
