// Package socket carries the calls of generated clients over WebSocket, many at
// once on one connection. It is faster than HTTP, and retries are just as safe.
// One line changes on each side:
//
//	mux.Handle(d.Path(), socket.NewHandler(d))
//	client := cart.NewCartClient(socket.NewTransport("http://127.0.0.1:8080"))
//
// The handler still serves plain HTTP, so servers can change before clients do.
// Call [Handler.Shutdown] before the process exits: [net/http.Server.Shutdown]
// does not wait for WebSockets.
package socket
