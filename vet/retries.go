package vet

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// checkLoop judges what a loop does with a send, which the node call makes.
//
// A loop retries a call if a failure brings the same call round again and a
// success does not. That one test tells apart what looks alike:
//
//	loop        after a failure   after a success
//	retry       the same call     leaves
//	per item    other arguments   other arguments
//	pagination  leaves            other arguments
//	polling     either            the same call
func (f *function) checkLoop(l *loop, call ast.Node, s *site) {
	t := iteration{loop: l, parts: append([]ast.Node{l}, s.closures...), at: l.stmt.Pos()}
	args, stubs := f.inputsOf(t, s.args...), f.inputsOf(t, s.stubs...)
	// A stub that is made again after a failure is still the same server's.
	stubs.places = slices.DeleteFunc(stubs.places, func(p place) bool { return f.serviceOf(p.root.Type()) != nil })
	watched := slices.Concat(args.places, stubs.places)
	same := func(next state) bool { return !next.changed }

	first := f.firstIteration(l, call, nil)
	afterSuccess := f.nextIteration(l, call, first, 0, watched)
	if len(afterSuccess) > 0 && !stubs.opaque && !f.differs(t, stubs) && (args.item || args.counter || !slices.ContainsFunc(afterSuccess, same)) {
		f.checkKeyPerItem(t, s)
	}
	if args.item || stubs.item || slices.ContainsFunc(afterSuccess, same) {
		return
	}
	if len(afterSuccess) > 0 && (args.opaque || args.random || s.callback != nil || !f.mayRunTwice(t, s)) {
		// It goes on to other work, as one that follows a cursor does, and only
		// holds its place after a failure. That is a finding if it is unsafe.
		return
	}
	on := s.Surfaces.where(func(class failures) bool {
		return slices.ContainsFunc(f.nextIteration(l, call, first, class, watched), same)
	})
	if on == 0 {
		return
	}
	worst := on & inDoubt
	if worst == 0 {
		worst = notRun
	}
	f.retried(s, t, f.count(l, call, worst), on, fmt.Sprintf("the loop at line %d", f.Fset.Position(l.stmt.Pos()).Line))
}

// checkRecursion is checkLoop for a function that calls itself to try again.
func (f *function) checkRecursion(call ast.Node, s *site) {
	decl, ok := f.node.(*ast.FuncDecl)
	if !ok {
		return
	}
	self := f.info.Defs[decl.Name].(*types.Func)
	t := iteration{parts: append([]ast.Node{decl.Body}, s.closures...)}
	in := f.inputsOf(t, slices.Concat(s.args, s.stubs)...)
	for n := range ast.Preorder(decl.Body) {
		again, ok := n.(*ast.CallExpr)
		if !ok || f.callee(again) != self || in.item || !f.forwardsArguments(again, in.places) {
			continue
		}
		reached := func(class failures) bool {
			w := walk{function: f, call: call, class: class, othersSucceed: true, goal: again, watched: in.places}
			w.run(f.statesAt(call)...)
			return slices.ContainsFunc(w.arrived, func(s state) bool { return !s.changed })
		}
		if on := s.Surfaces.where(reached); on != 0 && !reached(0) {
			t.at = again.Pos()
			f.retried(s, t, count{N: unlimited}, on, shortName(self))
			return
		}
	}
}

// forwardsArguments reports whether a recursive call gives each parameter among the
// places, and its receiver, the value that it has now.
func (f *function) forwardsArguments(again *ast.CallExpr, places []place) bool {
	sig := f.signature(f.node)
	for i, arg := range again.Args[:min(len(again.Args), sig.Params().Len())] {
		if param := sig.Params().At(i); f.variable(arg) != param && slices.ContainsFunc(places, place{root: param}.overlaps) {
			return false
		}
	}
	return f.variable(f.receiverOf(again.Fun)) == sig.Recv()
}

// checkRetrier judges a send of fun, which call hands to a retry helper or library.
func (c *checker) checkRetrier(r retrier, call *ast.CallExpr, fun ast.Expr, s *site) {
	c.bind(s, fun, call)
	on := s.Surfaces & r.On
	if r.MarkedOnly && s.callback != nil && s.Marked == 0 {
		s.markedOnly = true // it is for the callback to mark its errors
	} else if r.MarkedOnly {
		on &= s.Marked
	}
	t := iteration{parts: append([]ast.Node{fun}, s.closures...), at: call.Pos()}
	t.given, _ = c.definition(fun).(*ast.FuncLit)
	// A number that the helper passes may pick an item or a replica, and not count attempts.
	picks := func(number *types.Var) bool { return !attemptName.MatchString(number.Name()) }
	if on != 0 && len(c.inputsOf(t, s.stubs...).numbers) == 0 && !slices.ContainsFunc(c.inputsOf(t, s.args...).numbers, picks) {
		c.retried(s, t, count{N: c.countAt(r.Iterations, call)}, on, r.Name)
	}
}

// mayRunTwice reports whether another iteration is a new call of a method that must
// run once.
func (c *checker) mayRunTwice(t iteration, s *site) bool {
	switch {
	case s.Method.Policy.Retryable:
		return false
	case s.key == newKey:
		return t.holds(s.keyAt)
	case s.key == noKey:
		return !c.allCallersPass(s.param, func(l contextState) bool { return l.key != noKey })
	}
	key := c.inputsOf(t, s.keyFrom...)
	return len(key.numbers) > 0 || c.differs(t, key)
}

// retried notes that who makes a send up to iterations times, after the failures in on.
func (c *checker) retried(s *site, t iteration, iterations count, on failures, who string) {
	n := c.countAt(iterations, nil)
	if n == 0 || n == 1 {
		return
	}
	if s.callback != nil {
		if s.iterations != (count{N: 1}) {
			iterations = count{N: multiply(n, c.countAt(s.iterations, nil))}
		}
		s.iterations, s.retriedOn = iterations, on
		return
	}
	twice := on&inDoubt != 0 && c.mayRunTwice(t, s)
	if !twice && !s.InStep && c.repeatsSteps(t) {
		return // a step stays open until it has an outcome, so no failure that the stub retries gets here
	}
	shared := s.sharedAt.IsValid() && !t.holds(s.sharedAt) ||
		c.allCallersPass(s.param, func(l contextState) bool { return l.sharedAt.IsValid() })
	retries := s.Method.Policy.MaxRetries
	eachIteration := *s
	if s.Calls = multiply(s.Calls, n); !shared {
		s.Allowances = multiply(s.Allowances, n)
	}
	multiplies := !shared && retries > 0
	if !twice && !multiplies {
		return
	}

	message := fmt.Sprintf("%s retries %v: %s", who, s.send, worstCase(s.send, eachIteration.send))
	if twice {
		message += fmt.Sprintf("; %s is not retryable, and each turn has a new key and may run it again", s.Method.Name)
	}
	switch key := "choose one key outside the retry"; {
	case twice && multiplies:
		message += "; leave retries to the stub, or " + key + " and call do.ShareRetries there"
	case twice:
		message += "; " + key
	default:
		message += "; leave retries to the stub, or call do.ShareRetries outside the retry"
	}
	// An outer retry's worst case replaces the inner one's. But of the sends of one
	// helper, the one that may run twice matters most.
	found := c.findings[findingKey{s.pos, "retry"}]
	if found.around = append(found.around, t.at); twice || !found.twice {
		found.message, found.twice = message, twice
	}
	c.findings[findingKey{s.pos, "retry"}] = found
}

// worstCase says how often a send goes out if every attempt fails.
func worstCase(s, eachIteration send) string {
	retries := s.Method.Policy.MaxRetries
	sends := func(s send) int { return s.Calls + s.Allowances*retries }
	switch {
	case s.Calls == unlimited && (s.Allowances == 1 || retries == 0 || eachIteration.Calls == unlimited):
		return "no limit on the sends is in sight"
	case s.Calls == unlimited:
		return fmt.Sprintf("up to %d sends a turn, and no limit on the turns is in sight", sends(eachIteration))
	case retries == 0:
		return fmt.Sprintf("up to %d sends", s.Calls)
	case s.Allowances == s.Calls:
		return fmt.Sprintf("up to %d sends (%d calls of %d attempts)", sends(s), s.Calls, 1+retries)
	}
	return fmt.Sprintf("up to %d sends (%d calls and %d shared retries)", sends(s), s.Calls, s.Allowances*retries)
}

// checkKeyPerItem judges the key of a send whose arguments differ in each iteration.
func (c *checker) checkKeyPerItem(t iteration, s *site) {
	if s.callback != nil || s.Method.KeyParam > 0 || !s.Method.Policy.UsesLedger() || s.Routed && len(s.Via) > 0 {
		return
	}
	switch key := c.inputsOf(t, s.keyFrom...); {
	case s.key == noKey:
		s.PerItem = true
	case s.key == newKey && t.holds(s.keyAt), key.opaque, c.differs(t, key):
	default:
		c.findKeyReused(s, s.keyAt, t.at)
	}
}

func (c *checker) findKeyReused(s *site, keyAt, loopAt token.Pos) {
	s.PerItem = false
	c.findings[findingKey{s.pos, "key"}] = pending{around: []token.Pos{loopAt}, message: fmt.Sprintf("%v is called in a loop with different arguments and the one key from line %d, "+
		"so calls after the first fail with do.ErrKeyReused; give each item a key of its own", s.send, c.Fset.Position(keyAt).Line)}
}
