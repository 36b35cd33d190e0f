package vet

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

const (
	backoffPath  = "github.com/cenkalti/backoff"
	retryGoPath  = "github.com/avast/retry-go"
	goRetryPath  = "github.com/sethvargo/go-retry"
	failsafePath = "github.com/failsafe-go/failsafe-go"
)

// A retrier runs the function that it is given again when that fails.
type retrier struct {
	Name       string
	Param      int // which argument that is
	Iterations count
	On         failures
	MarkedOnly bool // only an error that go-retry's RetryableError wraps
}

// retrierOf returns how call retries its argument i, if it does.
func (c *checker) retrierOf(call *ast.CallExpr, i int) (r retrier, ok bool) {
	fn := c.callee(call)
	if fn == nil {
		return r, false
	}
	if sig := c.info.TypeOf(call.Args[i]).Underlying(); !underlies[*types.Signature](sig) || !endsInError(sig.(*types.Signature).Results()) {
		return r, false
	}
	r = retrier{Name: shortName(fn), Param: i, On: anyFailure}
	switch path, name := nameOf(fn); {
	case path == backoffPath && strings.HasPrefix(name, "Retry"):
		r.Iterations.N = c.backoffAttempts(call, fn.Pkg().Path())
	case path == retryGoPath && strings.HasPrefix(name, "Do"):
		c.readRetryGo(&r, call, fn.Pkg().Path())
	case path == goRetryPath && slices.Contains([]string{"Do", "DoValue", "Constant", "Exponential", "Fibonacci"}, name):
		r.Iterations.N, r.MarkedOnly = c.goRetryAttempts(call), true
	case path == failsafePath && (strings.HasPrefix(name, "Run") || strings.HasPrefix(name, "Get")):
		c.readFailsafe(&r, call)
	default:
		retriers := c.summary(fn).Retries
		if at := slices.IndexFunc(retriers, func(r retrier) bool { return r.Param == i }); at >= 0 {
			return retriers[at], true
		}
		return r, false
	}
	return r, true
}

// settings returns the calls into a library that an expression is built from,
// the innermost first, and whether any part of it could not be followed.
func (c *checker) settings(library string, exprs ...ast.Expr) (calls []*ast.CallExpr, hidden bool) {
	seen := map[ast.Expr]bool{}
	var visit func(e ast.Expr)
	visit = func(e ast.Expr) {
		t := c.info.TypeOf(e)
		if list, ok := t.(*types.Slice); ok {
			t = list.Elem()
		}
		if name := typeName(t); name == nil || name.Pkg() == nil || !isBelow(name.Pkg().Path(), library) || seen[e] {
			return
		}
		seen[e] = true
		switch e := c.definition(e).(type) {
		case *ast.CompositeLit:
			for _, element := range e.Elts {
				visit(element)
			}
		case *ast.CallExpr:
			if path, _ := c.called(e); !isBelow(path, library) {
				hidden = true
				return
			}
			for _, operand := range c.operands(e) {
				visit(operand)
			}
			calls = append(calls, e)
		default:
			hidden = true
		}
	}
	for _, e := range exprs {
		visit(e)
	}
	return calls, hidden
}

// limit returns the last argument of a setting plus more, or else unlimited.
func (c *checker) limit(setting *ast.CallExpr, more int) int {
	if n, known := c.integer(setting.Args[len(setting.Args)-1]); known && n >= 0 {
		return n + more
	}
	return unlimited
}

// backoffAttempts reads cenkalti/backoff, whose default is bounded by time alone.
// Up to v4, WithMaxRetries counts retries, and before v4 takes 0 for no limit.
// Since v5, WithMaxTries counts tries, and takes 0 for no limit.
func (c *checker) backoffAttempts(call *ast.CallExpr, path string) int {
	iterations := unlimited
	settings, _ := c.settings(backoffPath, call.Args...)
	for _, setting := range settings {
		switch _, name := c.called(setting); name {
		case "WithMaxRetries":
			if iterations = c.limit(setting, 1); iterations == 1 && path != backoffPath+"/v4" {
				iterations = unlimited
			}
		case "WithMaxTries":
			if iterations = c.limit(setting, 0); iterations == 0 {
				iterations = unlimited
			}
		}
	}
	return iterations
}

// goRetryAttempts reads sethvargo/go-retry, which has no limit by default.
func (c *checker) goRetryAttempts(call *ast.CallExpr) int {
	settings, _ := c.settings(goRetryPath, call.Args...)
	iterations := unlimited
	for _, setting := range settings {
		if _, name := c.called(setting); name == "WithMaxRetries" {
			if n, known := c.integer(setting.Args[0]); known && (iterations == unlimited || n < iterations) {
				iterations = n + 1
			}
		}
	}
	return iterations
}

// readRetryGo reads avast/retry-go, which makes 10 attempts by default. Since v4,
// Attempts(0) is no limit. Since v5 the options go to New.
func (c *checker) readRetryGo(r *retrier, call *ast.CallExpr, path string) {
	settings, hidden := c.settings(retryGoPath, c.operands(call)...)
	if r.Iterations.N = 10; hidden {
		r.Iterations.N = unlimited
	}
	for _, setting := range settings {
		switch _, name := c.called(setting); name {
		case "Attempts":
			if r.Iterations.N = c.limit(setting, 0); r.Iterations.N == 0 && path != retryGoPath && path != retryGoPath+"/v3" {
				r.Iterations.N = unlimited
			}
		case "UntilSucceeded":
			r.Iterations.N = unlimited
		case "RetryIf":
			r.On = c.accepted(setting.Args[0], 0)
		}
	}
}

// readFailsafe reads failsafe-go, where only a retry policy (2 retries by default)
// and a hedge policy (1 hedge) run a function again. Policies in a row multiply.
// One that cannot be followed may be a circuit breaker, so its type must tell.
func (c *checker) readFailsafe(r *retrier, call *ast.CallExpr) {
	settings, _ := c.settings(failsafePath, c.operands(call)...)
	r.Iterations.N, r.On = 1, 0
	for _, user := range append(settings, call) {
		if path, _ := c.called(user); path != failsafePath {
			continue
		}
		for _, arg := range user.Args {
			policies := []ast.Expr{arg}
			if list, ok := c.definition(arg).(*ast.CompositeLit); ok {
				policies = list.Elts
			}
			for _, policy := range policies {
				iterations, on := c.failsafePolicy(policy)
				r.Iterations.N, r.On = multiply(r.Iterations.N, iterations), r.On|on
			}
		}
	}
}

func (c *checker) failsafePolicy(policy ast.Expr) (iterations int, on failures) {
	kind := typeName(c.info.TypeOf(c.definition(policy)))
	switch {
	case kind == nil:
		return 1, 0
	case kind.Name() == "RetryPolicy":
		iterations = 3
	case kind.Name() == "HedgePolicy":
		iterations = 2
	default:
		return 1, 0
	}
	settings, hidden := c.settings(failsafePath, policy)
	if hidden {
		iterations = unlimited
	}
	var handled, aborted failures
	narrowed := false
	for _, setting := range settings {
		switch _, name := c.called(setting); name {
		case "WithMaxRetries", "WithMaxHedges":
			iterations = c.limit(setting, 1)
		case "WithMaxAttempts":
			iterations = c.limit(setting, 0)
		case "HandleIf":
			narrowed, handled = true, handled|c.accepted(setting.Args[0], 1)
		case "HandleErrors", "AbortOnErrors":
			for _, target := range setting.Args {
				if name == "HandleErrors" {
					narrowed, handled = true, handled|anyFailure.where(func(class failures) bool { return c.is(target, class) != no })
				} else {
					aborted |= anyFailure.where(func(class failures) bool { return c.is(target, class) == yes })
				}
			}
		}
	}
	if !narrowed {
		handled = anyFailure
	}
	return iterations, handled &^ aborted
}

// accepted returns the failures for which a predicate may be true.
func (c *checker) accepted(predicate ast.Expr, param int) failures {
	return anyFailure.where(func(class failures) bool { return c.evalPredicate(predicate, param, value{kind: failure}, class) != no })
}
