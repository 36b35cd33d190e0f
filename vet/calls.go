package vet

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

// A callsFact says what a function does with stubs, so that its callers can be
// checked as if they did it themselves.
type callsFact struct {
	Sends   []summarized
	Retries []retrier      // of the functions that it is given
	Returns contextSummary // on the context that it returns
}

func (*callsFact) AFact() {}

func (*callsFact) String() string { return "calls" }

// A sendKind says what is called. Loops are checked only for a stub's calls, and the
// rest are followed for the sake of their contexts.
type sendKind int

const (
	stubCall    sendKind = iota
	httpRequest          // an unsafe one, through do.RoundTripper
	flowCall             // of a function that needs the run's context
	contextRead          // of whether the context has ended
)

// A send is a call that some code makes, directly or not.
type send struct {
	Kind   sendKind
	Method method
	Via    []string // the helpers on the way

	Calls        int      // how often it is made if it always fails
	Allowances   int      // how many of those have retries of their own
	Surfaces     failures // the failures that come out in the code's last result
	Marked       failures // those of them that go-retry's RetryableError wraps
	TrueIfFailed bool     // how to read that result if it is a bool

	PerItem bool // it is made in a loop over different arguments, with no key of its own
	Routed  bool // the code picks the stub, so two calls may go to two objects
	InStep  bool // within flow.Step
	Outer   bool // within a step or a branch, on a context from outside that
}

func (s send) String() string { return s.Method.String() + s.through() }

func (s send) through() string {
	if len(s.Via) == 0 {
		return ""
	}
	return " (through " + strings.Join(s.Via, " -> ") + ")"
}

type summarized struct {
	Send    send
	Context contextSummary
}

// traceCalls checks the loops of every function, and exports what it sends.
func (c *checker) traceCalls() {
	for _, fn := range c.funcs {
		fact := c.summary(fn)
		if c.exportsFacts && fn.Exported() && (len(fact.Sends) > 0 || len(fact.Retries) > 0 || fact.Returns != contextSummary{}) {
			c.ExportObjectFact(fn, fact)
		}
	}
	for _, file := range c.Files {
		for n := range ast.Preorder(file) {
			if literal, ok := n.(*ast.FuncLit); ok {
				c.sitesIn(literal) // those that no function uses
			}
		}
	}
}

func (c *checker) summary(fn *types.Func) *callsFact {
	if fact := c.summaries[fn]; fact != nil {
		return fact // unfinished only in a recursion
	}
	fact, decl := new(callsFact), c.decls[fn]
	c.summaries[fn] = fact
	if decl == nil {
		if fn != nil && fn.Pkg() != nil {
			c.ImportObjectFact(fn, fact)
		}
		return fact
	}
	for _, s := range c.sitesIn(decl) {
		if s.callback == nil {
			fact.add(summarized{s.send, c.contextSummaryOf(s.contextState, decl)})
		} else if i := slices.Index(slices.Collect(fn.Signature().Params().Variables()), s.callback); i >= 0 && s.iterations != (count{N: 1}) {
			fact.Retries = append(fact.Retries, retrier{Name: shortName(fn), Param: i, Iterations: s.iterations, On: s.retriedOn, MarkedOnly: s.markedOnly})
		}
	}
	if results := fn.Signature().Results(); results.Len() > 0 && isContext(results.At(0).Type()) {
		if ret, ok := decl.Body.List[len(decl.Body.List)-1].(*ast.ReturnStmt); ok && len(ret.Results) > 0 {
			fact.Returns = c.contextSummaryOf(c.contextStateOf(ret.Results[0]), decl)
			fact.Returns.Inherits = false // every context is taken to descend from the one passed in
		}
	}
	return fact
}

// add keeps a send unless it says nothing new, or a fact would grow with the
// number of paths through a program.
func (f *callsFact) add(s summarized) {
	if !slices.ContainsFunc(f.Sends, func(known summarized) bool {
		a, b := known.Send, s.Send
		return a.Method.String() == b.Method.String() && known.Context == s.Context && a.Calls == b.Calls &&
			a.Surfaces == b.Surfaces && a.PerItem == b.PerItem && a.InStep == b.InStep && a.Outer == b.Outer && a.Marked == b.Marked
	}) {
		f.Sends = append(f.Sends, s)
	}
}
