package generator

import (
	"cmp"

	"github.com/dave/jennifer/jen"

	"github.com/dogen/dogen/internal/gen/model"
)

func (s *service) writeDispatcher() {
	s.writeServer(s.api.NewDispatcher, "NewDispatcher", "impl", s.use(s.Name),
		"%s returns a dispatcher that serves %s at /%s/, and keeps the records of its calls in %s.")
}

// writeServer writes a function that makes a dispatcher from what is served.
func (s *service) writeServer(name, runtimeFunc, served string, servedType jen.Code, doc string) {
	locals := s.locals()
	served, store, opts := locals.pick(served), locals.pick("store", "records"), locals.pick("opts")
	s.doc(doc, name, served, s.WireName, store)
	s.Func().Add(s.declare(name)).Params(
		jen.Id(served).Add(servedType), jen.Id(store).Add(s.qual(ledgerPath, "Ledger")), s.options(opts, "ServerOption"),
	).Op("*").Add(s.qual(doPath, "Dispatcher")).Block(
		jen.Return(s.qual(stubPath, runtimeFunc).Call(
			jen.Id(s.describe).Call(), s.use(s.handlers).Call(), jen.Id(served), jen.Id(store), jen.Id(opts),
		)),
	)
}

func (s *service) writeHandlers() {
	var handlers []jen.Code
	for i, m := range s.Methods {
		runtimeFunc := "Handle"
		if m.Streams() {
			runtimeFunc = "HandleStream"
		}
		handlers = append(handlers, s.qual(stubPath, runtimeFunc).Call(jen.Lit(m.Name), s.handler(i, m)))
	}
	list := jen.Index().Add(s.qual(stubPath, "Handler")).Types(s.use(s.Name))
	s.doc("%s returns what the dispatcher runs for each method of %s.", s.handlers, s.Name)
	s.Func().Add(s.declare(s.handlers)).Params().Add(list).Block(
		jen.Return(jen.Add(list, lines("{", "}", handlers...))),
	)
}

// handler returns the function that unpacks the arguments of method i and runs it.
func (s *service) handler(i int, m *model.Method) jen.Code {
	locals := newScope(nil, append(s.importNames(stubPath), "nil")...)
	ctx, impl, args := locals.pick("ctx"), locals.pick("impl"), "_"
	if s.arguments[i].name != "" {
		args = locals.pick("args")
	}
	params := []jen.Code{jen.Id(ctx).Add(s.qual("context", "Context")), jen.Id(impl).Add(s.use(s.Name)), jen.Id(args).Op("*").Add(s.argumentsType(i))}
	var streams string
	if m.Streams() {
		streams = locals.pick("streams")
		params = append(params, jen.Id(streams).Op("*").Add(s.qual(stubPath, "Streams")))
	}
	call := jen.Id(impl).Dot(m.Name).CallFunc(func(g *jen.Group) {
		g.Id(ctx)
		for j, field := range s.arguments[i].fields {
			if field == "" {
				g.Id(streams).Dot("In")
			} else if arg := g.Id(args).Dot(field); m.Variadic && j == len(m.Params)-1 {
				arg.Op("...")
			}
		}
	})
	body := []jen.Code{jen.Return(jen.Nil(), call)}
	if len(m.Results) > 0 {
		var results []string
		for _, r := range m.Results {
			results = append(results, locals.pick(cmp.Or(r.Name, r.WireName)))
		}
		err := locals.pick("err")
		body = []jen.Code{jen.List(append(ids(results), jen.Id(err))...).Op(":=").Add(call)}
		if m.StreamOut() >= 0 {
			body = append(body, jen.Id(streams).Dot("Out").Op("=").Add(s.streamOut(m, results)))
		}
		body = append(body, jen.Return(s.qual(stubPath, "Results").Values(addresses(withoutStream(m, results))...), jen.Id(err)))
	}
	return jen.Func().Params(params...).Params(s.qual(stubPath, "Results"), jen.Error()).Block(body...)
}
