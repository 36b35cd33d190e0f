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
	writingMethod = regexp.MustCompile(`^((Must|Named)?Exec|(Must)?Begin|CopyFrom|SendBatch)`)
	readingSQL    = regexp.MustCompile(`(?i)^\s*(select|show|explain|values)\b`)
	writingSQL    = regexp.MustCompile(`(?is)^\s*(with\b.*[\s()])?(insert|update|delete|replace|merge)\s`)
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

// writesThroughPool reports whether a call changes a database through a pool or a
// connection. A statement that is a constant settles that, and else the method's name.
func (x *index) writesThroughPool(call *ast.CallExpr) bool {
	fn := x.callee(call)
	if fn == nil || ownerOf(fn) == nil {
		return false
	}
	if path, owner := nameOf(ownerOf(fn)); !slices.Contains(pools[path], owner) {
		return false
	}
	for _, arg := range call.Args {
		if isBasic(x.info.TypeOf(arg), types.IsString) {
			if query := x.text(arg); readingSQL.MatchString(query) || writingSQL.MatchString(query) {
				return writingSQL.MatchString(query) && !strings.HasPrefix(fn.Name(), "Prepare")
			}
			break
		}
	}
	return writingMethod.MatchString(fn.Name())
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
	kind := usesTransaction
	if !sc.isTx(call) {
		if kind = writesDatabase; !sc.writesThroughPool(call) {
			return
		}
	}
	for n := range ast.Preorder(sc.body) {
		if tested := sc.comparedWithNil(n); tested != nil && sc.isTx(sc.definition(tested)) {
			return // the function is written to work with a transaction and without
		}
	}
	sc.own(call.Pos(), kind, shortName(sc.callee(call)), false)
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
