// Package vet is a static analyzer that finds code which makes retries unsafe: a
// retry loop around a stub that retries already, an idempotency key that is missing
// or used twice, a write beside a transaction, a value that would not arrive, and an
// orchestrator that would take other steps when it is replayed.
//
// [Check] is the dogen vet command, and [Analyzer] is the same analysis for any
// driver of go/analysis.
package vet

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"

	"golang.org/x/tools/go/analysis"

	"github.com/dogen/dogen/internal/gen/directive"
	"github.com/dogen/dogen/internal/gen/model"
)

// Analyzer reports all of dogen's findings. Its passes over a package are one
// analyzer, since only all of them together can tell that a //do:ignore is unused.
var Analyzer = &analysis.Analyzer{
	Name:      "dogen",
	Doc:       "report retries that multiply, misused idempotency keys and transactions, values that would not arrive, and orchestrators that are not deterministic",
	URL:       "https://" + modulePath + "/blob/main/docs/reference/vet.md",
	FactTypes: []analysis.Fact{new(serviceFact), new(embeddingFact), new(callsFact), new(effectsFact), new(mutationsFact), new(transportFact)},
	Run:       run,
}

// A checker is the state of the analysis of one package.
type checker struct {
	*analysis.Pass
	*index
	ignores       []*ignore
	findings      map[findingKey]pending
	bound         map[*types.Var]ast.Expr // a closure's parameters, at the call being checked
	scans         map[types.Object]*scan
	sites         map[ast.Node][]site
	summaries     map[*types.Func]*callsFact
	mutated       map[*types.Func]*mutationsFact
	roles         map[*ast.FuncLit]role
	services      []types.Object // the annotated interfaces in sight
	interpreting  map[ast.Node]bool
	exportsFacts  bool
	isThirdParty  bool
	orchestrators []*ast.FuncDecl
}

// A findingKey is a place and a rule. Each has at most one finding.
type findingKey struct {
	pos  token.Pos
	rule string
}

// A pending finding is reported unless it is ignored or replaced.
type pending struct {
	message string
	around  []token.Pos // the loops and retries that it is about, where an ignore works too
	twice   bool        // a method may run twice
}

func run(pass *analysis.Pass) (any, error) {
	var module string
	if pass.Module != nil {
		module = pass.Module.Path
	}
	if isStandard(pass.Pkg.Path(), module) || len(pass.Files) == 0 {
		return nil, nil
	}
	c := &checker{
		Pass:         pass,
		index:        newIndex(pass.TypesInfo, pass.Files),
		findings:     map[findingKey]pending{},
		bound:        map[*types.Var]ast.Expr{},
		scans:        map[types.Object]*scan{},
		sites:        map[ast.Node][]site{},
		summaries:    map[*types.Func]*callsFact{},
		mutated:      map[*types.Func]*mutationsFact{},
		roles:        map[*ast.FuncLit]role{},
		interpreting: map[ast.Node]bool{},
		exportsFacts: !isOpaque(pass.Pkg.Path()),
		isThirdParty: isThirdParty(pass),
	}
	c.readDirectives()
	c.exportServices()
	c.traceMutations()
	c.traceEffects()
	c.findRoles()
	c.traceCalls()
	c.checkImplementations()
	c.checkOrchestrators()
	c.checkTransports()
	c.checkCrossing()
	c.report()
	return nil, nil
}

// readDirectives also reports the wrong ones: a misspelled //do:orchestrator
// would turn its checks off in silence.
func (c *checker) readDirectives() {
	for _, file := range c.Files {
		d := directive.Scan(file)
		for _, p := range d.Problems {
			c.Report(analysis.Diagnostic{Pos: p.Pos, Category: "directive", Message: p.Message})
		}
		for _, word := range d.Ignores {
			c.ignores = append(c.ignores, c.newIgnore(file, word.Pos))
		}
		for _, decl := range file.Decls {
			if fn, ok := decl.(*ast.FuncDecl); ok && d.On[fn].Orchestrator && fn.Body != nil {
				c.orchestrators = append(c.orchestrators, fn)
			}
		}
	}
}

func (c *checker) findf(pos token.Pos, rule, format string, args ...any) {
	c.findings[findingKey{pos, rule}] = pending{message: fmt.Sprintf(format, args...)}
}

func (c *checker) report() {
	for _, f := range slices.SortedFunc(maps.Keys(c.findings), func(a, b findingKey) int {
		return cmp.Or(cmp.Compare(a.pos, b.pos), cmp.Compare(a.rule, b.rule))
	}) {
		found := c.findings[f]
		if _, generated := model.SourcePath(c.Fset.Position(f.pos).Filename); !generated && !c.ignored(append(found.around, f.pos)...) {
			c.Report(analysis.Diagnostic{Pos: f.pos, Category: f.rule, Message: found.message})
		}
	}
	for _, i := range c.ignores {
		if !i.used {
			c.Report(analysis.Diagnostic{Pos: i.pos, Category: "directive",
				Message: "this //do:ignore silences nothing; remove it, or put it on the line of a finding or directly above"})
		}
	}
}
