package vet

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// An effectsFact says what keeps a function from being deterministic, and how it uses a database.
type effectsFact struct {
	Effects []effect // one of each kind
	Steps   []int    // the parameters that it only hands to flow.Step
}

func (*effectsFact) AFact() {}

func (*effectsFact) String() string { return "effects" }

// An effect has the chain of calls that leads to it, which ends in its cause.
type effect struct {
	Kind  effectKind
	Chain []string
}

// A scan is what the body of a function does outside flow.Step.
type scan struct {
	effectsFact
	uses []use
}

// A use is a place in a function that may have effects.
type use struct {
	pos     token.Pos
	call    *ast.CallExpr // if the use is a call
	own     *effect       // of the language or of a curated name
	helper  types.Object  // otherwise
	ordered bool          // the order of its result does not matter
}

// traceEffects works out the effects of every function, and exports them.
func (c *checker) traceEffects() {
	var objects []types.Object
	for _, fn := range c.funcs {
		objects = append(objects, fn)
	}
	for _, name := range c.Pkg.Scope().Names() {
		if v, ok := c.Pkg.Scope().Lookup(name).(*types.Var); ok && underlies[*types.Signature](v.Type()) {
			objects = append(objects, v) // var now = time.Now
		}
	}
	for grew := true; grew; {
		grew = false
		for _, obj := range objects {
			s := c.scanOf(obj)
			for _, u := range s.uses {
				for _, e := range c.effectsOf(u) {
					// To a library, goroutines, maps and its own state are means that its callers do not see.
					internal := c.isThirdParty && e.Kind >= mapOrder
					if !internal && !c.ignored(u.pos) && !slices.ContainsFunc(s.Effects, func(known effect) bool { return known.Kind == e.Kind }) {
						s.Effects, grew = append(s.Effects, e), true
					}
				}
			}
		}
	}
	for _, obj := range objects {
		if s := c.scans[obj]; c.exportsFacts && obj.Exported() && len(s.Effects)+len(s.Steps) > 0 {
			if c.isThirdParty {
				s.Effects = outline(s.Effects)
			}
			c.ExportObjectFact(obj, &s.effectsFact)
		}
	}
}

// outline returns a library's effects as its users need them: without its inner
// calls, and without the timers and clocks that come with any I/O.
func outline(effects []effect) (kept []effect) {
	if i := slices.IndexFunc(effects, func(e effect) bool { return e.Kind == usesNetwork }); i >= 0 {
		effects = effects[i : i+1]
	}
	for _, e := range effects {
		if last := len(e.Chain) - 1; last > 0 {
			e.Chain = []string{"...", e.Chain[last]}
		}
		kept = append(kept, e)
	}
	return kept
}

// effectsOf returns the effects of a use, as far as they are known yet.
func (c *checker) effectsOf(u use) (effects []effect) {
	if u.own != nil {
		effects = append(effects, *u.own)
	} else {
		for _, e := range c.scanOf(u.helper).Effects {
			effects = append(effects, effect{e.Kind, append([]string{shortName(u.helper)}, e.Chain...)})
		}
	}
	return slices.DeleteFunc(c.through(u, effects), func(e effect) bool {
		return u.ordered && e.Kind == mapOrder || e.Kind == writesDatabase && c.runsAfterCommit(u.pos)
	})
}

// isRandom reports whether a function reads the clock or draws a random value.
func (c *checker) isRandom(obj types.Object) bool {
	if obj == nil || obj.Pkg() == nil {
		return false
	}
	if path, name := nameOf(obj); path == flowPath {
		return name == "NewID" || name == "Now"
	}
	if kind, listed := curatedEffect(obj); listed {
		return kind == readsClock || kind == random
	}
	return slices.ContainsFunc(c.scanOf(obj).Effects, func(e effect) bool { return e.Kind == readsClock || e.Kind == random })
}

func (c *checker) scanOf(obj types.Object) *scan {
	if s := c.scans[obj]; s != nil {
		return s
	}
	s := new(scan)
	c.scans[obj] = s
	if obj.Pkg() != c.Pkg {
		c.ImportObjectFact(obj, &s.effectsFact)
		return s
	}
	sc := scanner{checker: c, scan: s, used: map[*types.Var]bool{}, stepped: map[*types.Var]bool{}}
	switch obj := obj.(type) {
	case *types.Func:
		if decl := c.decls[obj]; decl != nil {
			sc.body, sc.isOrchestrator = decl.Body, slices.Contains(c.orchestrators, decl)
			sc.walk(decl.Body)
			for i, param := range slices.Collect(obj.Signature().Params().Variables()) {
				if sc.stepped[param] && !sc.used[param] {
					s.Steps = append(s.Steps, i)
				}
			}
		}
	case *types.Var:
		for _, w := range c.writes[obj] {
			_, computed := w.value.(*ast.CallExpr) // that ran when the program began
			if _, declared := w.node.(*ast.ValueSpec); declared && !computed && obj.Kind() == types.PackageVar {
				sc.body = w.value
				sc.walk(w.value)
			}
		}
	}
	return s
}
