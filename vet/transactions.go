package vet

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"
)

// pools lists, by import path, the types whose statements are in no transaction of the call's.
var pools = map[string][]string{
	"database/sql":                    {"DB", "Conn"},
	"github.com/jmoiron/sqlx":         {"DB", "Conn"},
	"github.com/jackc/pgx":            {"Conn"},
	"github.com/jackc/pgx/v5/pgxpool": {"Pool", "Conn"},
}

var (
	statementMethod = regexp.MustCompile(`Exec|Query|Begin|^Get|^Select|CopyFrom|SendBatch`)
	gormWrite       = regexp.MustCompile(`^(Create|FirstOrCreate|Save|Update|Delete|Exec|Transaction|Begin)`)
	writingMethod   = regexp.MustCompile(`^((Must|Named)?Exec|(Must)?Begin|CopyFrom|SendBatch)`)
)

// isTx reports whether a call returns the transaction of the method being served.
func (x *index) isTx(e ast.Expr) bool {
	call, ok := e.(*ast.CallExpr)
	if !ok {
		return false
	}
	path, name := x.called(call)
	return isBelow(path, ledgerPath) && name == "Tx"
}

func isPool(t types.Type) bool {
	name := typeName(t)
	if name == nil {
		return false
	}
	path, owner := nameOf(name)
	return slices.Contains(pools[path], owner)
}

// databaseEffect returns what a call itself does to a database, which may be harmless.
func (c *checker) databaseEffect(call *ast.CallExpr) effectKind {
	fn, receiver := c.callee(call), c.receiverOf(call.Fun)
	switch {
	case c.isTx(call):
		return usesTransaction
	case fn == nil || fn.Pkg() == nil || receiver == nil || ownerOf(fn) == nil:
	case isPool(ownerOf(fn).Type()) && c.isWrite(fn, call):
		return writesDatabase
	case c.preparationOf(receiver) != nil && c.isWrite(fn, c.preparationOf(receiver)):
		return writesDatabase
	case types.IsInterface(ownerOf(fn).Type()) && c.isWrite(fn, call):
		return writesHandle
	case shortName(ownerOf(fn)) == "gorm.DB" && gormWrite.MatchString(fn.Name()):
		for chained, ok := receiver.(*ast.CallExpr); ok; chained, ok = receiver.(*ast.CallExpr) {
			if receiver = c.receiverOf(chained.Fun); receiver == nil || !types.Identical(c.info.TypeOf(receiver), c.info.TypeOf(chained)) {
				return harmless
			}
		}
		if root := c.placeOf(receiver).root; root != nil && outlives(root) { // so it is not bound to this call's transaction
			return writesDatabase
		}
	}
	return harmless
}

// A handle is what a call is given to reach a database. The greatest counts.
type handle int

const (
	noHandle handle = iota
	aPool
	aTransaction
)

// handleOf returns what the operands of a call are made from. Those of q.Insert(ctx)
// are made from a pool if q is sqlc's New(pool).
func (c *checker) handleOf(call *ast.CallExpr) (found handle) {
	seen := map[ast.Expr]bool{}
	var visit func(e ast.Expr)
	visit = func(e ast.Expr) {
		if e == nil || seen[e] || isContext(c.info.TypeOf(e)) {
			return
		}
		seen[e] = true
		if name := typeName(c.info.TypeOf(e)); c.isTx(e) || name != nil && name.Name() == "Tx" {
			found = aTransaction
		} else if isPool(c.info.TypeOf(e)) {
			found = max(found, aPool)
		} else if made, ok := e.(*ast.CallExpr); ok {
			for _, operand := range c.operands(made) {
				visit(operand)
			}
		} else if v := c.variable(e); v != nil && (!v.IsField() || !types.IsInterface(v.Type())) { // such a field may hold either, as in sqlc's Queries
			for _, value := range c.valuesOf(v, e, false) {
				visit(value)
			}
		}
	}
	for _, operand := range c.operands(call) {
		if !isBasic(c.info.TypeOf(operand), types.IsConstType) {
			visit(operand)
		}
	}
	return found
}

// through returns a helper's effects as they are for a use, which may settle what
// the helper's handle is.
func (c *checker) through(u use, effects []effect) []effect {
	i := slices.IndexFunc(effects, func(e effect) bool { return e.Kind == writesHandle })
	if i < 0 || u.call == nil {
		return effects
	}
	switch c.handleOf(u.call) {
	case aPool:
		effects[i].Kind = writesDatabase
	case aTransaction:
		effects = slices.Delete(effects, i, i+1)
	}
	return effects
}

// preparationOf returns the call that prepared a statement on a pool, or nil. One that
// tx.Stmt has bound to a transaction is another value.
func (x *index) preparationOf(statement ast.Expr) *ast.CallExpr {
	if call, ok := x.definition(statement).(*ast.CallExpr); ok {
		if fn := x.callee(call); fn != nil && strings.HasPrefix(fn.Name(), "Prepare") && ownerOf(fn) != nil && isPool(ownerOf(fn).Type()) {
			return call
		}
	}
	return nil
}

// isWrite reports whether a database's method changes data, given the call that has its
// statement. A statement that is a constant settles that, and else, on a pool, the method's name.
func (x *index) isWrite(fn *types.Func, stated *ast.CallExpr) bool {
	if !statementMethod.MatchString(fn.Name()) {
		return false
	}
	for _, arg := range stated.Args {
		if isBasic(x.info.TypeOf(arg), types.IsString) {
			if writes, settled := sqlWrites(x.text(arg)); settled {
				return writes
			}
			break
		}
	}
	return writingMethod.MatchString(fn.Name()) && isPool(ownerOf(x.callee(stated)).Type())
}

// text returns the value of a string constant, or of a variable that only holds one.
func (x *index) text(e ast.Expr) string {
	if value := x.info.Types[x.definition(e)].Value; value != nil && value.Kind() == constant.String {
		return constant.StringVal(value)
	}
	return ""
}

// database notes a use of the call's transaction, or a write that passes it by.
func (sc *scanner) database(call *ast.CallExpr) {
	kind := sc.databaseEffect(call)
	if kind == harmless {
		return
	}
	for n := range ast.Preorder(sc.body) {
		if tested := sc.comparedWithNil(n); tested != nil && sc.isTx(sc.definition(tested)) {
			return // the function is written to work with a transaction and without
		}
	}
	sc.scan.uses = append(sc.scan.uses, use{pos: call.Pos(), call: call, own: &effect{kind, []string{shortName(sc.callee(call))}}})
}

// runsAfterCommit reports whether pos is in work that is put off until the
// transaction has committed, which then runs once.
func (x *index) runsAfterCommit(pos token.Pos) bool {
	return slices.ContainsFunc(x.calls, func(call *ast.CallExpr) bool {
		if !holds(call, pos) {
			return false
		}
		path, name := x.called(call)
		return isBelow(path, modulePath) && name == "AfterCommit"
	})
}

// checkTransaction finds a method that writes beside its transaction, or that uses
// one that it does not have.
func (c *checker) checkTransaction(fn *types.Func, m method) {
	for _, u := range c.scanOf(fn).uses {
		for _, e := range c.effectsOf(u) {
			switch chain := strings.Join(e.Chain, " -> "); {
			case e.Kind == writesDatabase && m.Policy.Transactional:
				c.findf(u.pos, "transaction", "%v is transactional, but writes beside its transaction (%s), so the write stays after a rollback "+
					"and is repeated on a retry; write through ledger.Tx(ctx)", m, chain)
			case e.Kind == usesTransaction && !m.Policy.Transactional:
				c.findf(u.pos, "transaction", "%v is not transactional, so it has no transaction to use (%s); give it //do:transactional", m, chain)
			}
		}
	}
}
