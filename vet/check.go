package vet

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"strings"

	"golang.org/x/tools/go/analysis"
	driver "golang.org/x/tools/go/analysis/checker"
	"golang.org/x/tools/go/packages"

	"github.com/dogen/dogen/internal/gen/model"
)

// Config says how packages are found. The zero value uses the current directory
// and the go command's own settings.
type Config struct {
	Dir  string   // where the go command runs
	Tags []string // build tags
}

// A Finding says where something is wrong, what, and what to write instead.
type Finding struct {
	Pos     token.Position
	Message string
}

// String returns the finding as file:line:col: message.
func (f Finding) String() string { return fmt.Sprintf("%v: %s", f.Pos, f.Message) }

// Check runs [Analyzer] on the packages that match patterns, with their tests, and
// returns the findings in source order. No pattern means ".". The error is for
// packages that do not load or compile.
func Check(ctx context.Context, cfg Config, patterns ...string) ([]Finding, error) {
	roots, err := load(ctx, cfg, patterns)
	if err != nil {
		return nil, err
	}
	graph, err := driver.Analyze([]*analysis.Analyzer{Analyzer}, roots, nil)
	if err != nil {
		return nil, err
	}
	var all model.Diagnostics
	for _, root := range graph.Roots {
		if root.Err != nil {
			return nil, fmt.Errorf("checking %s: %w", root.Package.PkgPath, root.Err)
		}
		for _, d := range root.Diagnostics {
			all.Errorf(root.Package.Fset.Position(d.Pos), "%s", d.Message)
		}
	}
	var findings []Finding
	for _, d := range all.Sorted() { // each once, though a package is checked again with its tests
		findings = append(findings, Finding{d.Pos, d.Message})
	}
	return findings, nil
}

// load returns the packages, with only those imports that the analysis looks
// into. Of the rest, which is most of any program, it checks no function's body.
func load(ctx context.Context, cfg Config, patterns []string) ([]*packages.Package, error) {
	config := &packages.Config{
		Context: ctx, Dir: cfg.Dir, Tests: true, BuildFlags: []string{"-buildvcs=false"},
		Mode: packages.NeedName | packages.NeedFiles | packages.NeedImports | packages.NeedDeps | packages.NeedModule,
	}
	if len(cfg.Tags) > 0 {
		config.BuildFlags = append(config.BuildFlags, "-tags="+strings.Join(cfg.Tags, ","))
	}
	roots, err := packages.Load(config, patterns...)
	if err != nil {
		return nil, err
	}
	if len(roots) == 0 {
		return nil, fmt.Errorf("no packages match %s", strings.Join(patterns, " "))
	}
	wanted := analyzedPackages(roots)
	outlined := map[string]bool{}
	for p := range packages.Postorder(roots) {
		for _, name := range p.GoFiles {
			outlined[name] = !wanted[p.PkgPath]
		}
	}
	config.Mode |= packages.LoadAllSyntax
	config.ParseFile = func(fset *token.FileSet, name string, src []byte) (*ast.File, error) {
		if outlined[name] {
			return parseOutline(fset, name, src)
		}
		return parser.ParseFile(fset, name, src, parser.ParseComments|parser.SkipObjectResolution)
	}
	if roots, err = packages.Load(config, patterns...); err != nil {
		return nil, err
	}
	return roots, prune(roots, wanted)
}

// analyzedPackages returns the import paths of the roots, and of all that they reach
// without passing through the standard library or an opaque package.
func analyzedPackages(roots []*packages.Package) map[string]bool {
	wanted := map[string]bool{}
	for _, root := range roots {
		wanted[root.PkgPath] = true
	}
	packages.Visit(roots, func(p *packages.Package) bool {
		var module string
		if p.Module != nil {
			module = p.Module.Path
		}
		wanted[p.PkgPath] = wanted[p.PkgPath] || !isStandard(p.PkgPath, module) && !isOpaque(p.PkgPath)
		return wanted[p.PkgPath]
	}, nil)
	return wanted
}

func parseOutline(fset *token.FileSet, name string, src []byte) (*ast.File, error) {
	file, err := parser.ParseFile(fset, name, src, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	for _, decl := range file.Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok {
			fn.Body = nil
		}
	}
	return file, nil
}

// prune cuts the outlines from the graph, with the errors that come of their
// having no bodies, and returns the errors of the rest.
func prune(roots []*packages.Package, wanted map[string]bool) error {
	var errs []error
	seen := map[packages.Error]bool{} // a package is loaded again with its tests
	packages.Visit(roots, func(p *packages.Package) bool {
		maps.DeleteFunc(p.Imports, func(_ string, imported *packages.Package) bool {
			return !wanted[imported.PkgPath] && imported.Name != "" // one with no name was not found
		})
		p.IllTyped = false
		for _, err := range p.Errors {
			if !seen[err] {
				seen[err], errs = true, append(errs, errors.New(strings.TrimPrefix(err.Error(), "-: ")))
			}
		}
		return true
	}, nil)
	return errors.Join(errs...)
}
