package generator

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/dogen/dogen/internal/gen/model"
)

func isSettled(m *model.Method) bool { return !m.Policy.Retryable }

// nameSettler names the settler and its constructor, if there is a method to settle.
// Packages that were written before settlers existed may use those names, so unlike
// the rest of the API they give way: CartSettler becomes CartSettler2.
func (s *service) nameSettler(pkg *model.Package, top *scope) {
	if !slices.ContainsFunc(s.Methods, isSettled) {
		return
	}
	hidden := newScope(&scope{taken: pkg.Imported}, s.typeParams...)
	for file := range s.Type.Pkg().Scope().Children() {
		hidden.reserve(file.Names()...) // with those that a dot import brings
	}
	for n, suffix := 2, "Settler"; ; n, suffix = n+1, "Settler"+strconv.Itoa(n) {
		s.settler, s.newSettler = s.Name+suffix, strings.TrimSuffix(s.api.NewClient, "Client")+suffix
		if !top.has(s.settler) && !top.has(s.newSettler) && !hidden.has(s.settler) && !hidden.has(s.newSettler) {
			top.reserve(s.settler, s.newSettler)
			return
		}
	}
}

func (s *service) writeSettler() {
	s.doc("%s finds out what became of a call to %s whose outcome is unknown. It never runs a method. It is safe for concurrent use.", s.settler, s.Name)
	s.file.Type().Add(s.declare(s.settler)).Struct(jen.Id(s.stubField).Op("*").Add(s.qual(stubPath, "Settler")))
	s.writeConstructor(s.newSettler, s.settler, "NewSettler", "a settler")
	for _, m := range s.Methods {
		if isSettled(m) {
			s.writeSettle(m)
		}
	}
}

// writeSettle writes a method of the settler. It has the stub's context and results,
// with a ticket in place of the parameters.
func (s *service) writeSettle(m *model.Method) {
	vars, results := slices.Delete(variables(m), 1, 1+len(m.Params)), m.Results
	if m.StreamOut() >= 0 { // no outcome is ever stored
		vars, results = slices.Delete(vars, 1, len(vars)-1), nil
	}
	locals := newScope(nil, s.typeParams...)
	names := nameVariables(locals, vars, results)
	ticket, receiver := locals.pick("ticket"), locals.pick("s", "settler")

	call := jen.Id(receiver).Dot(s.stubField).Dot("Settle").Call(
		append([]jen.Code{jen.Id(names[0]), jen.Lit(m.Name), jen.Id(ticket)}, addresses(names[1:len(names)-1])...)...)
	returns, body := s.returnCall(call, vars[1:], names[1:])
	if m.Policy.ReplayResult {
		s.doc("%s returns the outcome of the call that %s names. If that call has not run, it makes sure that it never will, and returns do.ErrNotRun.", m.Name, ticket)
	} else {
		s.doc("%s returns do.ErrNotRun if the call that %s names has not run, and makes sure that it never will. The server stores no outcome of %[1]s, so one that ran stays unknown.", m.Name, ticket)
	}
	s.Func().Params(jen.Id(receiver).Op("*").Add(s.use(s.settler))).Id(m.Name).Params(
		jen.Id(names[0]).Add(s.typ(vars[0].Type())), jen.Id(ticket).Add(s.qual(doPath, "Ticket")),
	).Add(returns).Block(body...)
}
