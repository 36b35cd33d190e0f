package inherit

import (
	"go/ast"
	"go/token"
	"maps"
	"slices"

	"github.com/dogen/dogen/internal/gen/directive"
	"github.com/dogen/dogen/internal/gen/model"
)

// A Summary is what an interface passes on to the policies of those that embed it.
// It is plain data with no positions, so it can travel as an analysis fact.
type Summary struct {
	Methods []MethodSummary
}

// A MethodSummary is a method with what directives have said of it so far.
type MethodSummary struct {
	Name      string
	Settings  []SettingSummary
	Key       *Key
	Annotated bool // it is in an annotated interface, or has come through one
}

// A SettingSummary is a setting that a directive has given.
type SettingSummary struct {
	Setting model.Setting
	Amount  int64
}

// An Importer returns the Summary of the embedded type that expr names, or nil
// if that is declared in the package at hand.
type Importer func(expr ast.Expr) *Summary

// ForPackage returns a Resolver for the interfaces of one package, which learns
// of all others from imported.
func ForPackage(fset *token.FileSet, path string, files []*ast.File, imported Importer) *Resolver {
	r := New(fset, func(string) (string, []string) { return "", nil })
	r.imported = imported
	r.Add(path, files)
	return r
}

// Summarize returns the Summary of a type, or nil if no directive bears on it.
func (r *Resolver) Summarize(path, name string) *Summary {
	d := r.lookup(path, name)
	if d == nil {
		return nil
	}
	f, summary, annotated := r.flatten(d), new(Summary), false
	for _, name := range f.order {
		v := f.methods[name][0] // any other agrees with it, or the generator says so
		m := MethodSummary{Name: name, Annotated: v.viaAnnotated}
		for _, setting := range slices.Sorted(maps.Keys(v.settings)) {
			m.Settings = append(m.Settings, SettingSummary{setting, v.settings[setting].Amount})
		}
		if v.key != nil {
			m.Key = &Key{Param: v.key.Param, Fields: v.key.Fields}
		}
		summary.Methods, annotated = append(summary.Methods, m), annotated || m.Annotated
	}
	if !annotated {
		return nil
	}
	return summary
}

// decl returns a declaration with no source that flattens to the summary.
func (s *Summary) decl() *decl {
	f := &flattened{methods: map[string][]variant{}}
	d := &decl{pkg: new(source), directives: new(directive.File), spec: &ast.TypeSpec{Name: new(ast.Ident)}, flattened: f}
	for _, m := range s.Methods {
		v := variant{
			field: &ast.Field{Names: []*ast.Ident{{Name: m.Name}}}, owner: d, key: m.Key,
			settings: map[model.Setting]assignment{}, viaAnnotated: m.Annotated,
		}
		for _, given := range m.Settings {
			v.settings[given.Setting] = assignment{Value: directive.Value{Amount: given.Amount}, in: d}
		}
		f.add(v)
	}
	return d
}
