// Package inherit works out each method's retry policy from the directives on the
// method, on its interface, and on the interfaces that embed that one.
// It reads syntax only. The generator lets it read other packages from disk, and
// an analysis pass gives it a [Summary] of each interface that they declare.
//
// The nearest directive wins, setting by setting. If Shop embeds Cart, which
// declares Add, then Add's directives beat Cart's, which beat Shop's.
package inherit

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"

	"github.com/dogen/dogen/internal/gen/directive"
	"github.com/dogen/dogen/internal/gen/model"
)

// Resolver resolves interfaces, and remembers the files that it has read. It
// is not safe for concurrent use.
type Resolver struct {
	fset     *token.FileSet
	locate   Locator
	imported Importer // if it is set, no file is read
	sources  map[string]*source
}

// New returns a Resolver that adds the files that it parses to fset.
func New(fset *token.FileSet, locate Locator) *Resolver {
	return &Resolver{fset: fset, locate: locate, sources: map[string]*source{}}
}

// Add gives the Resolver the files of a package, so that it does not read them
// from disk.
func (r *Resolver) Add(path string, files []*ast.File) {
	s := &source{path: path, types: map[string]*decl{}}
	for _, file := range files {
		s.name = file.Name.Name
		s.add(file)
	}
	r.sources[path] = s
}

// Interface is what the directives of an annotated interface amount to.
type Interface struct {
	WireName string
	Doc      string
	Object   bool
	Methods  []Method // in source order
	Errors   []Reference
	Vouches  []Reference
	Specs    []*ast.TypeSpec // its declaration, and those of all that it embeds
	Homes    []string        // the other packages whose annotated interfaces it embeds
}

// Method is a method with its effective policy.
type Method struct {
	Name   string
	Doc    string
	Pos    token.Pos // of its name
	Via    token.Pos // of the member of the resolved interface that brings it in
	Policy model.Policy
	Key    *Key // nil without //do:key
}

// Key is a //do:key. It holds the parameter's position and not its name, since
// two embedded interfaces may name the parameters of one method differently.
type Key struct {
	Param  int // 0 is the first after the context
	Fields []string
	Pos    token.Pos
}

// Reference is an argument of //do:errors or //do:vouch, with the file that gives it meaning.
type Reference struct {
	directive.Word
	File    *ast.File
	Package string // the import path of File's package
}

// Resolve returns the interface called name in the package at path, or nil if
// that type is not found or not annotated.
func (r *Resolver) Resolve(path, name string) (*Interface, model.Diagnostics) {
	d := r.lookup(path, name)
	if d == nil || !d.directives.Annotated(d.spec) {
		return nil, nil
	}
	f := r.flatten(d)
	own := d.directives.On[d.spec]
	iface := &Interface{WireName: d.String(), Doc: d.doc.Text(), Object: own.Object}
	if own.Name.Text != "" {
		iface.WireName = own.Name.Text
	}
	var diags model.Diagnostics
	for _, part := range f.parts {
		diags = append(diags, part.flattened.diags...)
		iface.Specs = append(iface.Specs, part.spec)
		if home := part.pkg.path; home != path && part.directives.Annotated(part.spec) && !slices.Contains(iface.Homes, home) {
			iface.Homes = append(iface.Homes, home)
		}
		for _, word := range part.directives.On[part.spec].Errors {
			iface.Errors = append(iface.Errors, Reference{word, part.file, part.pkg.path})
		}
		for _, word := range part.directives.On[part.spec].Vouches {
			iface.Vouches = append(iface.Vouches, Reference{word, part.file, part.pkg.path})
		}
	}
	for _, name := range f.order {
		iface.Methods = append(iface.Methods, r.method(d, f.methods[name], &diags))
	}
	r.warnOverridden(d, &diags)
	return iface, diags
}

// flattened is an interface with all that it embeds laid out in it.
type flattened struct {
	order   []string
	methods map[string][]variant // more than one if embedded interfaces share the method
	parts   []*decl              // itself and all that it embeds, each once
	diags   model.Diagnostics    // of its own declaration
}

// variant is a method as it reaches an interface along one path of embedding.
type variant struct {
	field    *ast.Field
	owner    *decl
	via      token.Pos
	key      *Key
	settings map[model.Setting]assignment

	// viaAnnotated is set once the path has passed an annotated interface. Its
	// author has said which methods may run twice, and an interface that embeds
	// it cannot add to those by a blanket //do:retryable.
	viaAnnotated bool
}

// assignment is a value, and where on the path it was given.
type assignment struct {
	directive.Value
	in       *decl
	onMethod bool
}

func (r *Resolver) flatten(d *decl) *flattened {
	if d.flattened != nil {
		return d.flattened // unfinished only in a cycle, which the type checker reports
	}
	f := &flattened{methods: map[string][]variant{}, parts: []*decl{d}}
	d.flattened = f
	r.reportProblems(d)

	members := directive.Members(d.spec.Type)
	declared := map[string]bool{}
	for _, member := range members {
		if len(member.Names) > 0 {
			declared[member.Names[0].Name] = true
		}
	}
	annotated := d.directives.Annotated(d.spec)
	add := func(v variant, via token.Pos) {
		v = v.within(d)
		v.via, v.viaAnnotated = via, v.viaAnnotated || annotated
		f.add(v)
	}
	for _, member := range members {
		if len(member.Names) > 0 {
			add(r.declared(d, member), member.Pos())
			continue
		}
		inner := r.embedded(d, member.Type)
		if inner == nil {
			if text := types.ExprString(member.Type); types.Universe.Lookup(text) == nil {
				f.diags.Errorf(r.fset.Position(member.Pos()), "cannot find the declaration of %s, so its methods and directives are unknown", text)
			}
			continue
		}
		embedded := r.flatten(inner)
		for _, part := range embedded.parts {
			if !slices.Contains(f.parts, part) {
				f.parts = append(f.parts, part)
			}
		}
		for _, name := range embedded.order {
			for _, v := range embedded.methods[name] {
				if !declared[name] {
					add(v, member.Pos())
				}
			}
		}
	}
	return f
}

// reportProblems reports the wrong directives in d, which may be in a package
// that nobody runs dogen on.
func (r *Resolver) reportProblems(d *decl) {
	start := d.spec.Pos()
	if d.doc != nil {
		start = d.doc.Pos()
	}
	for _, p := range d.directives.Problems {
		if start <= p.Pos && p.Pos < d.spec.End() {
			d.flattened.diags.Errorf(r.fset.Position(p.Pos), "%s", p.Message)
		}
	}
}

// add keeps v unless an equal variant is there, so that diamonds of embedding
// do not multiply them.
func (f *flattened) add(v variant) {
	name := v.field.Names[0].Name
	known := f.methods[name]
	if len(known) == 0 {
		f.order = append(f.order, name)
	}
	if !slices.ContainsFunc(known, func(k variant) bool {
		return k.field == v.field && k.viaAnnotated == v.viaAnnotated && maps.Equal(k.settings, v.settings)
	}) {
		f.methods[name] = append(known, v)
	}
}

// declared returns a method with its own directives alone.
func (r *Resolver) declared(d *decl, field *ast.Field) variant {
	set := d.directives.On[field]
	v := variant{field: field, owner: d, settings: map[model.Setting]assignment{}}
	for setting, value := range set.Values {
		v.settings[setting] = assignment{value, d, true}
	}
	if set.Key.Text != "" {
		v.key = r.key(field, set.Key, &d.flattened.diags)
	}
	return v
}

// within returns v with the settings that it lacks taken from d.
func (v variant) within(d *decl) variant {
	v.settings = maps.Clone(v.settings)
	for setting, value := range d.directives.On[d.spec].Values {
		if _, set := v.settings[setting]; !set && (setting != model.Retryable || !v.viaAnnotated) {
			v.settings[setting] = assignment{value, d, false}
		}
	}
	return v
}
