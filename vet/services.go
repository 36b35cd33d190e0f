package vet

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"github.com/dogen/dogen/internal/gen/inherit"
	"github.com/dogen/dogen/internal/gen/model"
	"github.com/dogen/dogen/internal/shared/policy"
)

// A serviceFact is on an annotated interface, and on its generated client.
type serviceFact struct {
	Methods []method
	Client  bool
}

func (*serviceFact) AFact() {}

func (*serviceFact) String() string { return "service" }

// A method is a method of an annotated interface.
type method struct {
	Service, Name string
	Policy        policy.Policy
	Streams       bool

	// With //do:key, which argument holds the key, counting the context as 0.
	KeyParam  int
	KeyFields []string
}

func (m method) String() string { return m.Service + "." + m.Name }

// An embeddingFact is on an interface that passes directives on to those that embed it.
type embeddingFact struct{ Summary inherit.Summary }

func (*embeddingFact) AFact() {}

func (*embeddingFact) String() string { return "embedding" }

// importSummary implements [inherit.Importer].
func (c *checker) importSummary(embedded ast.Expr) *inherit.Summary {
	name, ok := c.object(embedded).(*types.TypeName)
	if !ok || name.Pkg() == nil || name.Pkg() == c.Pkg {
		return nil
	}
	var fact embeddingFact
	if iface, ok := name.Type().Underlying().(*types.Interface); ok && !c.ImportObjectFact(name, &fact) {
		for m := range iface.Methods() {
			fact.Summary.Methods = append(fact.Summary.Methods, inherit.MethodSummary{Name: m.Name()})
		}
	}
	return &fact.Summary
}

func (c *checker) exportServices() {
	resolver := inherit.ForPackage(c.Fset, c.Pkg.Path(), c.Files, c.importSummary)
	for _, name := range c.Pkg.Scope().Names() {
		obj, ok := c.Pkg.Scope().Lookup(name).(*types.TypeName)
		if !ok || !types.IsInterface(obj.Type()) {
			continue
		}
		if summary := resolver.Summarize(c.Pkg.Path(), name); summary != nil && obj.Exported() {
			c.ExportObjectFact(obj, &embeddingFact{*summary})
		}
		iface, _ := resolver.Resolve(c.Pkg.Path(), name) // what is wrong with it is the generator's to say
		if iface == nil {
			continue
		}
		var methods []method
		for _, m := range iface.Methods {
			known := method{Service: c.Pkg.Name() + "." + name, Name: m.Name, Policy: m.Policy.Policy}
			if fn, _, _ := types.LookupFieldOrMethod(obj.Type(), false, c.Pkg, m.Name); fn != nil {
				known.Streams = model.HasStream(fn.Type().(*types.Signature))
			}
			if m.Key != nil {
				known.KeyParam, known.KeyFields = 1+m.Key.Param, m.Key.Fields
			}
			methods = append(methods, known)
		}
		c.ExportObjectFact(obj, &serviceFact{Methods: methods})
		if client, ok := c.Pkg.Scope().Lookup(model.APIOf(name).Client).(*types.TypeName); ok {
			c.ExportObjectFact(client, &serviceFact{Methods: methods, Client: true})
		}
	}
	for _, f := range c.AllObjectFacts() {
		if service, ok := f.Fact.(*serviceFact); ok && !service.Client {
			c.services = append(c.services, f.Object)
		}
	}
	slices.SortFunc(c.services, func(a, b types.Object) int { return strings.Compare(a.String(), b.String()) })
}

// serviceOf returns the fact of an annotated interface or of a stub, or nil.
func (c *checker) serviceOf(t types.Type) *serviceFact {
	var fact serviceFact
	switch t := pointee(t).(type) {
	case *types.TypeParam:
		return c.serviceOf(t.Constraint())
	case *types.Alias:
		if t.Obj().Pkg() != nil && c.ImportObjectFact(t.Obj(), &fact) {
			return &fact
		}
		return c.serviceOf(t.Rhs())
	case *types.Named:
		if t.Obj().Pkg() != nil && c.ImportObjectFact(t.Obj(), &fact) {
			return &fact
		}
	}
	return nil
}

// methodOf returns the method that fun selects from a stub or an annotated
// interface, or from a type that embeds one.
func (c *checker) methodOf(fun ast.Expr) (method, bool) {
	sel, _ := ast.Unparen(fun).(*ast.SelectorExpr)
	selection := c.info.Selections[sel]
	if selection == nil || selection.Kind() == types.FieldVal {
		return method{}, false
	}
	t, path := selection.Recv(), selection.Index()
	for _, i := range path[:len(path)-1] {
		t = pointee(t).Underlying().(*types.Struct).Field(i).Type()
	}
	return c.methodIn(t, sel.Sel.Name)
}

func (c *checker) methodIn(t types.Type, name string) (method, bool) {
	if service := c.serviceOf(t); service != nil {
		if i := slices.IndexFunc(service.Methods, func(m method) bool { return m.Name == name }); i >= 0 {
			return service.Methods[i], true
		}
	}
	if iface, ok := t.Underlying().(*types.Interface); ok {
		for embedded := range iface.EmbeddedTypes() {
			if m, ok := c.methodIn(embedded, name); ok {
				return m, true
			}
		}
	}
	return method{}, false
}

// withOptions applies a do.MaxRetries that the stub was plainly made with.
func (c *checker) withOptions(m method, stub ast.Expr) method {
	made, ok := c.definition(stub).(*ast.CallExpr)
	if !ok {
		return m
	}
	if namespace := c.receiverOf(made.Fun); namespace != nil {
		m = c.withOptions(m, namespace)
	}
	for _, arg := range made.Args {
		if option, ok := c.definition(arg).(*ast.CallExpr); ok {
			if path, name := c.called(option); path == doPath && name == "MaxRetries" {
				if n, known := c.integer(option.Args[0]); known {
					m.Policy.MaxRetries = n
				}
			}
		}
	}
	return m
}
