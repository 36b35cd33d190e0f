package generator

import (
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/dogen/dogen/internal/gen/model"
)

// service writes the code of one interface.
type service struct {
	*model.Interface
	*file
	api model.API

	typeParams          []string // their names, with blank ones filled in
	describe            string   // the function that returns the stub.Service
	handlers            string   // the function that returns the handlers
	settler, newSettler string   // empty if every method is retryable
	stubField           string
	arguments           []arguments // by method
}

// arguments names the struct that carries a method's parameters.
type arguments struct {
	name   string   // "" if there are none
	fields []string // by parameter; "" for a stream
}

func newService(iface *model.Interface, pkg *model.Package, top *scope) *service {
	s := &service{Interface: iface, api: model.APIOf(iface.Name)}

	// The user's parameters and imports keep their names, so ours avoid them.
	users, members := newScope(&scope{taken: pkg.Imported}), newScope(nil)
	for _, param := range iface.TypeParams {
		users.reserve(param.Obj().Name())
	}
	for _, m := range iface.Methods {
		members.reserve(m.Name)
		for _, v := range variables(m) {
			users.reserve(v.Name())
		}
	}
	for _, param := range iface.TypeParams {
		name := param.Obj().Name()
		if name == "_" {
			name = top.pickAvoiding(users, "T")
		}
		s.typeParams = append(s.typeParams, name)
	}

	s.nameSettler(pkg, top)
	prefix := unexported(iface.Name)
	s.describe = top.pickAvoiding(users, prefix+"Service")
	s.handlers = top.pickAvoiding(users, prefix+"Handlers")
	s.stubField = members.pick("stub")
	for _, m := range iface.Methods {
		var args arguments
		fields := newScope(nil)
		for _, p := range m.Params {
			if p.Stream {
				args.fields = append(args.fields, "")
				continue
			}
			if args.name == "" {
				args.name = top.pickAvoiding(users, prefix+exported(m.Name)+"Args")
			}
			args.fields = append(args.fields, fields.pick(exported(p.WireName)))
		}
		s.arguments = append(s.arguments, args)
	}
	return s
}

func (s *service) write() {
	s.writeClient()
	s.writeDispatcher()
	if s.Object {
		s.writeNamespace()
		s.writeObjects()
	}
	if s.settler != "" {
		s.writeSettler()
	}
	s.writeDescription()
	s.writeHandlers()
	s.writeArguments()
}

// locals returns the scope of a function whose body may use the interface, its
// generated declarations, and the runtime.
func (s *service) locals() *scope {
	return newScope(nil, slices.Concat(
		s.typeParams, s.Declared(), s.importNames("context", stubPath),
		[]string{s.Name, s.settler, s.describe, s.handlers, "nil", "error"},
	)...)
}

// declare returns name with the interface's type parameters, for a declaration.
func (s *service) declare(name string) *jen.Statement {
	if len(s.typeParams) == 0 {
		return jen.Id(name)
	}
	var params []jen.Code
	for i, param := range s.TypeParams {
		params = append(params, jen.Id(s.typeParams[i]).Add(s.typ(param.Constraint())))
	}
	// gofmt keeps the last comma only where it is needed: [P *T,] is no array length.
	return jen.Id(name).Types(append(params, jen.Empty())...)
}

// use returns name instantiated with the interface's type parameters.
func (s *service) use(name string) *jen.Statement {
	return jen.Id(name).Types(ids(s.typeParams)...)
}

func ids(names []string) []jen.Code {
	codes := make([]jen.Code, len(names))
	for i, name := range names {
		codes[i] = jen.Id(name)
	}
	return codes
}

// argumentsType returns the type that carries the parameters of method i.
func (s *service) argumentsType(i int) *jen.Statement {
	if s.arguments[i].name == "" {
		return jen.Struct()
	}
	return s.use(s.arguments[i].name)
}

func (s *service) writeArguments() {
	for i, m := range s.Methods {
		args := s.arguments[i]
		if args.name == "" {
			continue
		}
		s.Line()
		s.file.Type().Add(s.declare(args.name)).StructFunc(func(g *jen.Group) {
			for j, p := range m.Params {
				if !p.Stream {
					g.Id(args.fields[j]).Add(s.typ(p.Type)).Tag(map[string]string{"json": p.WireName})
				}
			}
		})
	}
}
