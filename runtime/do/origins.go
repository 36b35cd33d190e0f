package do

import "github.com/dogen/dogen/runtime/internal/server"

// AllowOrigins lets pages of other sites call a dispatcher, by answering their CORS
// preflights and letting them read its replies. An origin is written as a browser sends
// it, such as "https://shop.example", and may have a * for its subdomains or its port.
// Those pages may send any header, and cookies. The origin "*" allows every site, but no
// cookies. Without this option only pages of the server's own origin can call it.
//
// A WebSocket has a list of its own, in socket.Upgrader.
func AllowOrigins(origins ...string) ServerOption {
	return server.OptionFunc(func(c *server.Config) { c.Check(c.Origins.Add(origins)) })
}
