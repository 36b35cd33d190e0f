package vet

import (
	"go/ast"
	"go/types"
	"net/http"
	"slices"
	"strings"
)

// A request is what can be seen of an HTTP request.
type request struct {
	method string // "" if it is not known
	url    ast.Expr
	contextState
}

// requestSite returns the send of a call that makes an unsafe request through do.RoundTripper.
func (c *checker) requestSite(fn *types.Func, call *ast.CallExpr) (site, bool) {
	var r request
	switch name := shortName(fn); {
	case len(call.Args) == 0 || fn.Pkg().Path() != "net/http":
	case name == "http.Client.Do", name == "http.RoundTripper.RoundTrip":
		r = c.requestOf(call.Args[0])
	case name == "http.Client.Post", name == "http.Client.PostForm":
		r = request{method: http.MethodPost, url: call.Args[0]}
	}
	if slices.Contains([]string{"", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace}, r.method) {
		return site{}, false
	}
	transport := c.transportOf(c.receiverOf(call.Fun))
	if !transport.Keyed || slices.ContainsFunc(transport.Routes, func(route string) bool { return c.mayMatch(route, r) }) {
		return site{}, false
	}
	s := site{send: send{Kind: httpRequest, Method: method{Service: "http", Name: r.method}}, contextState: r.contextState, pos: call.Pos()}
	return s, true
}

// requestOf traces a request back to where it was made.
func (c *checker) requestOf(e ast.Expr) (r request) {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		v := c.variable(e)
		r = c.requestOf(c.latest(v, e.Pos()))
		for _, call := range c.calls { // req.Header.Set("Idempotency-Key", key) goes before the context's key
			if v != nil && call.End() <= e.Pos() && len(call.Args) == 2 && c.placeOf(c.receiverOf(call.Fun)).root == v &&
				strings.EqualFold(c.text(call.Args[0]), "Idempotency-Key") {
				r.contextState = c.keyedBy(call.Args[1])
			}
		}
	case *ast.CallExpr:
		switch path, name := c.called(e); {
		case path != "net/http":
		case name == "NewRequest" && len(e.Args) == 3:
			r = request{method: c.text(e.Args[0]), url: e.Args[1]}
		case name == "NewRequestWithContext" && len(e.Args) == 4:
			r = request{c.text(e.Args[1]), e.Args[2], c.contextStateOf(e.Args[0])}
		case name == "WithContext", name == "Clone":
			if r = c.requestOf(c.receiverOf(e.Fun)); r.key == noKey {
				r.contextState = c.contextStateOf(e.Args[0])
			}
		}
	}
	return r
}

// mayMatch reports whether a request may be for a pattern such as "PUT /carts/{id}":
// its method is the pattern's, and its URL is made with the start of the pattern's path.
func (c *checker) mayMatch(pattern string, r request) bool {
	before, path, ok := strings.Cut(pattern, "/")
	if method, _, given := strings.Cut(before, " "); !ok || given && method != r.method {
		return !ok // a pattern that is no constant may be any
	}
	path, _, _ = strings.Cut("/"+path, "{")
	for n := range ast.Preorder(c.definition(r.url)) {
		if e, ok := n.(ast.Expr); ok && strings.Contains(c.text(e), path) {
			return true
		}
	}
	return false
}
