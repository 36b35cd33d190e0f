package vet

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"
)

// A mutationsFact says which of its arguments a function writes through.
type mutationsFact struct{ Params []mutatedParam }

func (*mutationsFact) AFact() {}

func (*mutationsFact) String() string { return "mutations" }

type mutatedParam struct {
	Index int // receiverIndex for the receiver
	Via   []string
	Fills bool
}

const receiverIndex = -1

// A mutation is a change of a variable, or of something that a variable leads to.
type mutation struct {
	storage
	pos  token.Pos
	node ast.Node
	via  []string // the calls that make it; none for an assignment

	// fills is set if it gives data that JSON sends a new value. A default or a
	// tidier form of the old value is none.
	fills bool

	// An operation on a synchronized value counts as a mutation even if it only
	// loads, since the value is there to be changed.
	synchronized, loads, discarded bool
}

func (m mutation) String() string {
	name := m.root.Name()
	if m.field != nil {
		name += "." + m.field.Name()
	}
	if len(m.via) > 0 {
		name += ", through " + strings.Join(m.via, " -> ")
	}
	return name
}

// traceMutations exports what each function writes through.
func (c *checker) traceMutations() {
	for _, fn := range c.funcs {
		if fact := c.mutatedBy(fn); c.exportsFacts && fn.Exported() && len(fact.Params) > 0 {
			c.ExportObjectFact(fn, fact)
		}
	}
}

func (c *checker) mutatedBy(fn *types.Func) *mutationsFact {
	if fact := c.mutated[fn]; fact != nil {
		return fact // unfinished only in a recursion
	}
	fact, sig := new(mutationsFact), fn.Signature()
	c.mutated[fn] = fact
	if c.decls[fn] == nil {
		if fact.Params = filledBy(fn); len(fact.Params) == 0 && fn.Pkg() != nil {
			c.ImportObjectFact(fn, fact)
		}
		return fact
	}
	params := slices.Collect(sig.Params().Variables())
	for _, m := range c.mutationsIn(c.decls[fn].Body) {
		found := mutatedParam{slices.Index(params, m.root), m.via, m.fills}
		if !m.shared || m.discarded || found.Index == receiverIndex && m.root != sig.Recv() {
			continue
		}
		// What a library does to its own types is its own affair.
		if c.isThirdParty && (!m.fills || !types.IsInterface(m.root.Type())) {
			continue
		}
		if i := slices.IndexFunc(fact.Params, func(p mutatedParam) bool { return p.Index == found.Index }); i < 0 {
			fact.Params = append(fact.Params, found)
		} else if found.Fills && !fact.Params[i].Fills {
			fact.Params[i] = found
		}
	}
	return fact
}

var decoderName = regexp.MustCompile(`^(Unmarshal|Decode|(Struct)?Scan|[SF]scan)`)

// fillers lists, by import path, other functions that fill a value by reflection.
// It is the first of their arguments that can be of any type.
var fillers = map[string][]string{
	"encoding/binary":                         {"Read"},
	"github.com/jmoiron/sqlx":                 {"Get", "GetContext", "Select", "SelectContext"},
	"github.com/georgysavva/scany/v2/pgxscan": {"Get", "Select"},
	"gorm.io/gorm":                            {"Create", "Save", "First", "FirstOrCreate", "Take", "Last", "Find"},
	"google.golang.org/protobuf/proto":        {"Merge"},
}

// overwriters holds, by import path and name, the argument in which a function sets or
// removes elements. The code of these packages is not read.
var overwriters = map[string]map[string]int{
	"maps":                  {"Copy": 0, "Insert": 0, "DeleteFunc": 0},
	"golang.org/x/exp/maps": {"Copy": 0, "Clear": 0, "DeleteFunc": 0},
	"io":                    {"ReadFull": 1, "ReadAtLeast": 1},
	"crypto/rand":           {"Read": 0},
}

// filledBy returns the parameters that an overwriter or a decoder fills. A decoder does so
// by reflection, or is the method of an interface, so only its name and signature can tell.
func filledBy(fn *types.Func) (filled []mutatedParam) {
	path, name := nameOf(fn)
	if i, ok := overwriters[path][name]; ok {
		return []mutatedParam{{Index: i, Fills: true}}
	}
	listed := slices.Contains(fillers[path], name)
	if !listed && !decoderName.MatchString(name) {
		return nil
	}
	sig := fn.Signature()
	for i, param := range slices.Collect(sig.Params().Variables()) {
		t := param.Type()
		if list, ok := t.(*types.Slice); ok && sig.Variadic() {
			t = list.Elem()
		}
		iface, ok := t.Underlying().(*types.Interface)
		if !ok || param.Name() == "src" || iface.NumMethods() > 0 && !strings.HasSuffix(t.String(), "Message") {
			continue
		}
		if filled = []mutatedParam{{Index: i, Fills: true}}; listed {
			break
		}
	}
	return filled
}

// mutationsIn returns the mutations in a body, and in the closures that it calls.
func (c *checker) mutationsIn(body *ast.BlockStmt) (all []mutation) {
	if c.interpreting[body] {
		return nil
	}
	c.interpreting[body] = true
	defer delete(c.interpreting, body)
	ast.PreorderStack(body, nil, func(n ast.Node, stack []ast.Node) bool {
		all = append(all, c.mutationsOf(n, stack)...)
		if call, ok := n.(*ast.CallExpr); ok {
			if literal := c.closure(c.variable(call.Fun)); literal != nil && !holds(body, literal.Pos()) {
				for _, m := range c.mutationsIn(literal.Body) {
					if m.pos, m.node = call.Pos(), call; !holds(literal, m.root.Pos()) {
						all = append(all, m)
					}
				}
			}
		}
		return true
	})
	return all
}

// mutationsOf returns the mutations of n itself, and not of the nodes in it.
func (c *checker) mutationsOf(n ast.Node, stack []ast.Node) (all []mutation) {
	assign := func(target ast.Expr, tidies bool) {
		if id := identOf(target); id == nil || c.info.Defs[id] == nil {
			s := c.storageOf(target)
			all = append(all, mutation{storage: s, pos: target.Pos(), fills: !s.unexported && !tidies})
		}
	}
	switch n := n.(type) {
	case *ast.IncDecStmt:
		assign(n.X, false)
	case *ast.AssignStmt:
		for i, target := range n.Lhs {
			assign(target, n.Tok == token.ASSIGN && c.tidies(target, n.Rhs[min(i, len(n.Rhs)-1)], stack))
		}
	case *ast.CallExpr:
		all = c.mutationsOfCall(n, stack)
	}
	for i := range all {
		all[i].node = n
	}
	return slices.DeleteFunc(all, func(m mutation) bool { return m.root == nil })
}

func (c *checker) mutationsOfCall(call *ast.CallExpr, stack []ast.Node) (all []mutation) {
	fn := c.callee(call)
	receiver, args := c.receiverAndArgs(call.Fun, call)
	switch path, name := c.called(call); {
	case path == "" && fn == nil && (name == "copy" || name == "clear" || name == "delete") && c.info.Types[call.Fun].IsBuiltin():
		s := c.referent(call.Args[0])
		return []mutation{{storage: s, pos: call.Pos(), fills: !s.unexported}}
	case fn == nil || fn.Pkg() == nil:
		return nil
	case path == "sync/atomic", path == "sync" && strings.HasPrefix(shortName(fn), "sync.Map."):
		m := mutation{pos: call.Pos(), via: []string{shortName(fn)}, synchronized: true, loads: name == "Range" || name == "Load"}
		if receiver != nil {
			m.storage = c.receiverStorage(receiver)
		} else if len(call.Args) > 0 {
			m.storage, m.loads = c.referent(call.Args[0]), strings.HasPrefix(name, "Load")
		}
		if len(stack) > 0 {
			switch stack[len(stack)-1].(type) {
			case *ast.ExprStmt, *ast.DeferStmt:
				m.discarded = !m.loads
			}
		}
		return []mutation{m}
	}
	for _, p := range c.mutatedBy(fn).Params {
		add := func(s storage) {
			all = append(all, mutation{storage: s, pos: call.Pos(), via: append([]string{shortName(fn)}, p.Via...), fills: p.Fills && !s.unexported})
		}
		if p.Index == receiverIndex && receiver != nil {
			add(c.receiverStorage(receiver))
		}
		for i, arg := range args {
			if p.Index != receiverIndex && min(i, fn.Signature().Params().Len()-1) == p.Index {
				add(c.referent(arg))
			}
		}
	}
	return all
}

// tidies reports whether an assignment only puts an input in order before it is
// used: with a default, under a test of the target, or by trimming or bounding it.
func (c *checker) tidies(target, value ast.Expr, stack []ast.Node) bool {
	repeats := func(n ast.Node) bool {
		for part := range ast.Preorder(n) {
			if e, ok := part.(ast.Expr); ok && c.variable(e) == c.variable(target) && c.variable(e) != nil {
				return true
			}
		}
		return false
	}
	if call, ok := value.(*ast.CallExpr); ok && repeats(call) {
		path, name := c.called(call)
		return path == "strings" || path == "cmp" || path == "path" || path == "" && (name == "min" || name == "max")
	}
	_, literal := value.(*ast.CompositeLit)
	setting := c.placeOf(value).root
	return (literal || c.info.Types[value].Value != nil || setting != nil && (setting.Kind() == types.PackageVar || setting.Kind() == types.RecvVar)) &&
		slices.ContainsFunc(stack, func(outer ast.Node) bool {
			test, ok := outer.(*ast.IfStmt)
			return ok && holds(test.Body, target.Pos()) && repeats(test.Cond)
		})
}
