// Package routers checks that handlers behave under do.Middleware as they do without it,
// in net/http, chi, gin, Echo and grpc-go. It is all tests, and a module of its own so
// that users of dogen do not depend on those routers.
package routers
