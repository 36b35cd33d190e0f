package generator

import (
	"go/token"
	"go/types"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/dogen/dogen/internal/gen/model"
)

func (s *service) writeClient() {
	s.doc("%s is a stub: it implements %s by calling a dispatcher, and retries where that is safe. It is safe for concurrent use.", s.api.Client, s.Name)
	s.file.Type().Add(s.declare(s.api.Client)).Struct(jen.Id(s.stubField).Op("*").Add(s.qual(stubPath, "Client")))
	if len(s.typeParams) == 0 {
		s.Line()
		s.Var().Id("_").Id(s.Name).Op("=").Parens(jen.Op("*").Id(s.api.Client)).Call(jen.Nil())
	}
	s.writeConstructor(s.api.NewClient, s.api.Client, "NewClient", "a stub")
	for i, m := range s.Methods {
		s.writeMethod(i, m)
	}
}

// writeConstructor writes the function that makes a client, a namespace or a settler.
func (s *service) writeConstructor(name, result, runtimeFunc, what string) {
	locals := s.locals()
	transport, opts := locals.pick("transport"), locals.pick("opts")
	s.doc("%s returns %s that sends its calls over %s. Options override the directives of %s.", name, what, transport, s.Name)
	s.Func().Add(s.declare(name)).Params(
		jen.Id(transport).Op("*").Add(s.qual(doPath, "Transport")), s.options(opts, "ClientOption"),
	).Op("*").Add(s.use(result)).Block(
		s.returnWrapped(result, s.qual(stubPath, runtimeFunc).Call(jen.Id(transport), jen.Id(s.describe).Call(), jen.Id(opts))),
	)
}

func (s *service) options(name, kind string) *jen.Statement {
	return jen.Id(name).Op("...").Add(s.qual(doPath, kind))
}

// returnWrapped returns a value of the runtime inside the generated type.
func (s *service) returnWrapped(wrapper string, value jen.Code) *jen.Statement {
	return jen.Return(jen.Op("&").Add(s.use(wrapper)).Values(jen.Id(s.stubField).Op(":").Add(value)))
}

// writeMethod writes a method of the stub. Its results are always named, so
// that the body spells no type that a parameter could hide.
func (s *service) writeMethod(i int, m *model.Method) {
	vars := variables(m)
	locals := newScope(nil, s.typeParams...)
	if m.Streams() {
		locals.reserve(s.importNames(stubPath)...)
	}
	names := nameVariables(locals, vars, slices.Concat(m.Params, m.Results))
	receiver := locals.pick("c", "client")

	split := 1 + len(m.Params)
	decls := s.declarations(vars[:split], names)
	if m.Variadic {
		decls[split-1] = jen.Id(names[split-1]).Op("...").Add(s.typ(vars[split-1].Type().(*types.Slice).Elem()))
	}
	ctx, params, results := names[0], names[1:split], names[split:len(names)-1]

	args := jen.Op("&").Add(s.argumentsType(i)).ValuesFunc(func(g *jen.Group) {
		for j, field := range s.arguments[i].fields {
			if field != "" {
				g.Id(field).Op(":").Id(params[j])
			}
		}
	})
	runtimeFunc, inputs := "Call", []jen.Code{jen.Id(ctx), jen.Lit(m.Name), args}
	if m.Streams() {
		runtimeFunc, inputs = "CallStream", append(inputs, s.streams(m, params, results))
	}
	call := jen.Id(receiver).Dot(s.stubField).Dot(runtimeFunc).Call(append(inputs, addresses(withoutStream(m, results))...)...)
	returns, body := s.returnCall(call, vars[split:], names[split:])

	s.methodDoc(m)
	s.Func().Params(jen.Id(receiver).Op("*").Add(s.use(s.api.Client))).Id(m.Name).Params(decls...).Add(returns).Block(body...)
}

func (s *service) declarations(vars []*types.Var, names []string) []jen.Code {
	decls := make([]jen.Code, len(vars))
	for i, v := range vars {
		decls[i] = jen.Id(names[i]).Add(s.typ(v.Type()))
	}
	return decls
}

// returnCall returns the results and the body of a method whose error comes from
// call, which also fills in the other results.
func (s *service) returnCall(call jen.Code, results []*types.Var, names []string) (returns jen.Code, body []jen.Code) {
	if len(results) == 1 {
		return s.typ(results[0].Type()), []jen.Code{jen.Return(call)}
	}
	return jen.Params(s.declarations(results, names)...), []jen.Code{jen.Id(names[len(names)-1]).Op("=").Add(call), jen.Return(ids(names)...)}
}

// variables returns all of a method's parameters, and then all its results.
func variables(m *model.Method) []*types.Var {
	sig := m.Func.Signature()
	return slices.AppendSeq(slices.Collect(sig.Params().Variables()), sig.Results().Variables())
}

// nameVariables names a context, the variables of some values, and an error. Those
// that the user named choose first.
func nameVariables(locals *scope, vars []*types.Var, values []model.Value) []string {
	names := make([]string, len(vars))
	for i, v := range vars {
		if name := v.Name(); name != "_" && token.IsIdentifier(name) && !locals.has(name) {
			names[i] = locals.pick(name)
		}
	}
	fallbacks := []string{"ctx"}
	for _, v := range values {
		fallbacks = append(fallbacks, v.WireName)
	}
	for i, fallback := range append(fallbacks, "err") {
		if names[i] == "" {
			names[i] = locals.pick(fallback)
		}
	}
	return names
}

func addresses(names []string) []jen.Code {
	codes := make([]jen.Code, len(names))
	for i, name := range names {
		codes[i] = jen.Op("&").Id(name)
	}
	return codes
}
