package parser

import (
	"cmp"
	"fmt"
	"go/token"
	"go/types"
	"slices"
	"strconv"

	"github.com/dogen/dogen/internal/gen/inherit"
	"github.com/dogen/dogen/internal/gen/model"
	"github.com/dogen/dogen/internal/shared/wire"
)

const needsContext = "the first parameter must be a context.Context; add ctx context.Context"

var errorType = types.Universe.Lookup("error").Type()

// method builds and checks the model of one method of iface.
func (u *unit) method(iface *model.Interface, fn *types.Func, resolved inherit.Method) *model.Method {
	sig := u.expandAliases(fn.Type()).(*types.Signature)
	fn = types.NewFunc(fn.Pos(), fn.Pkg(), fn.Name(), sig)
	m := &model.Method{
		Name: fn.Name(), Doc: resolved.Doc, Pos: u.fset.Position(resolved.Pos),
		Func: fn, Variadic: sig.Variadic(), Policy: resolved.Policy,
	}
	pos := u.within(resolved.Pos, resolved.Via)
	if !fn.Exported() && fn.Pkg().Path() != u.pkg.Path() {
		u.errorf(pos, "%s is unexported in package %s, so no stub here can implement it; list the methods that you need instead", m.Name, fn.Pkg().Name())
		return m
	}

	params, results := slices.Collect(sig.Params().Variables()), slices.Collect(sig.Results().Variables())
	hasContext := len(params) > 0 && isContext(params[0].Type())
	if hasContext {
		u.checkNameable(iface, params[0].Type(), pos, m.Name)
		params = params[1:]
	} else if len(params) == 0 || !isInvalid(params[0].Type()) {
		u.errorf(pos, "%s: %s", m.Name, needsContext)
	}
	if last := len(results) - 1; last >= 0 && types.Identical(results[last].Type(), errorType) {
		u.checkNameable(iface, results[last].Type(), pos, m.Name)
		results = results[:last]
	} else {
		u.errorf(pos, "%s: the last result must be an error, since any call can fail; add one", m.Name)
	}

	names := make([]string, len(params))
	for i, v := range params {
		names[i] = nameOf(v)
	}
	for i, wireName := range inherit.WireNames(names) {
		value := model.Value{Name: names[i], WireName: wireName, Type: params[i].Type(), Pos: u.fset.Position(u.within(params[i].Pos(), pos))}
		value.Stream = model.IsUpload(value.Type)
		m.Params = append(m.Params, value)
		u.checkValue(iface, params[i], value, pos, fmt.Sprintf("%s: parameter %s", m.Name, wireName))
	}
	for i, v := range results {
		value := model.Value{Name: nameOf(v), WireName: wire.ResultName(i - countStreams(m.Results)), Type: v.Type(), Pos: u.fset.Position(u.within(v.Pos(), pos))}
		if value.Item, value.Stream = model.ResultStream(value.Type); value.Stream {
			value.WireName = "stream"
		}
		m.Results = append(m.Results, value)
		u.checkValue(iface, v, value, pos, fmt.Sprintf("%s: result %s", m.Name, cmp.Or(value.Name, strconv.Itoa(i+1))))
	}
	if key := resolved.Key; key != nil && hasContext && key.Param < len(m.Params) {
		m.Key = u.key(m.Params[key.Param], key)
	}
	u.checkStreams(m, pos)
	return m
}

// checkValue checks that a parameter or result can be written in generated
// code, and can cross the wire.
func (u *unit) checkValue(iface *model.Interface, v *types.Var, value model.Value, method token.Pos, what string) {
	pos := u.within(v.Pos(), method)
	u.checkNameable(iface, v.Type(), pos, what)
	if isBroken(v.Type()) {
		if !u.explainBroken(v.Pos()) {
			u.errorf(pos, "%s has a type that does not compile", what)
		}
		return
	}
	if !value.Stream || value.Item != nil {
		u.faults.Add(pos, what, u.wire.Check(cmp.Or(value.Item, v.Type()), v.Pos()))
	}
}

func isContext(t types.Type) bool { return model.IsNamed(t, "context", "Context") }

// nameOf returns the name that the source gives v. Export data makes up names
// such as ~r0 for those that have none.
func nameOf(v *types.Var) string {
	if v.Name() == "_" || !token.IsIdentifier(v.Name()) {
		return ""
	}
	return v.Name()
}
