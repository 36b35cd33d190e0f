package inherit

import (
	"database/sql"
	"go/ast"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dogen/dogen/internal/gen/directive"
	"github.com/dogen/dogen/internal/gen/model"
	"github.com/dogen/dogen/internal/shared/policy"
)

// method settles one method of root from its variants, which must agree.
func (r *Resolver) method(root *decl, variants []variant, diags *model.Diagnostics) Method {
	v := variants[0]
	m := Method{Name: v.field.Names[0].Name, Doc: v.field.Doc.Text(), Pos: v.field.Pos(), Via: v.via, Key: v.key}
	m.Policy = r.policy(root, v, diags)
	for _, other := range variants[1:] {
		if r.policy(root, other, diags).Policy != m.Policy.Policy || !v.key.equal(other.key) {
			diags.Errorf(r.fset.Position(other.via), "%s is embedded twice with policies that conflict; declare it again in %s with the policy that you want",
				m.Name, root.spec.Name.Name)
		}
	}
	return m
}

// warnOverridden reports a setting of root that is lost to what it embeds: one
// that reaches no method, or a //do:retryable false that misses any.
func (r *Resolver) warnOverridden(root *decl, diags *model.Diagnostics) {
	for setting, own := range root.directives.On[root.spec].Values {
		var missed []string
		reached := false
		for _, name := range root.flattened.order {
			v := root.flattened.methods[name][0]
			if a := v.settings[setting]; a.in == root {
				reached = reached || !a.onMethod
			} else if a.Amount != own.Amount {
				missed = append(missed, name)
			}
		}
		if len(missed) > 0 && (!reached || setting == model.Retryable && own.Amount == 0) {
			diags.Warnf(r.fset.Position(own.Pos), "%s is not changed for %s, since an embedded interface keeps its policy; declare the method again in %s",
				setting, strings.Join(missed, ", "), root.spec.Name.Name)
		}
	}
}

func (r *Resolver) policy(root *decl, v variant, diags *model.Diagnostics) model.Policy {
	p := model.Policy{Policy: policy.Default(), Origins: map[model.Setting]model.Origin{}}
	for setting, a := range v.settings {
		set(&p.Policy, setting, a.Amount)
		origin := model.Origin{Source: model.FromEmbedded, Interface: a.in.String(), Pos: r.fset.Position(a.Pos)}
		if a.onMethod {
			origin.Source = model.FromMethod
		} else if a.in == root {
			origin.Source = model.FromInterface
		}
		p.Origins[setting] = origin
	}
	if !p.Transactional {
		p.Isolation = sql.LevelDefault
		delete(p.Origins, model.Isolation)
	}
	if err := policy.CheckBackoff(p.Backoff, p.MaxBackoff); err != nil {
		at, given := p.Origins[model.Backoff]
		if limit := p.Origins[model.MaxBackoff]; !given || limit.Source > at.Source {
			at = limit
		}
		diags.Errorf(at.Pos, "%v", err)
	}
	switch {
	case v.key != nil:
		r.implyReplay(&p, v, "key", assignment{directive.Value{Pos: v.key.Pos}, v.owner, true}, diags)
	case p.Transactional:
		r.implyReplay(&p, v, "transactional", v.settings[model.Transactional], diags)
	}
	return p
}

// implyReplay sets replay=result for the directive at cause. That overrides an
// inherited replay=reject, but one that is at least as near is a contradiction.
func (r *Resolver) implyReplay(p *model.Policy, v variant, name string, cause assignment, diags *model.Diagnostics) {
	if p.ReplayResult {
		return
	}
	if reject, given := v.settings[model.Replay]; given {
		if reject.onMethod || !cause.onMethod && slices.Contains(cause.in.flattened.parts, reject.in) {
			diags.Errorf(r.fset.Position(reject.Pos), "replay=reject contradicts //do:%s, which implies replay=result; remove one of them", name)
		}
	}
	p.ReplayResult = true
	p.Origins[model.Replay] = model.Origin{Source: model.Implied, Interface: cause.in.String(), Pos: r.fset.Position(cause.Pos)}
}

func set(p *policy.Policy, setting model.Setting, amount int64) {
	switch setting {
	case model.MaxRetries:
		p.MaxRetries = int(amount)
	case model.Timeout:
		p.Timeout = time.Duration(amount)
	case model.Backoff:
		p.Backoff = time.Duration(amount)
	case model.MaxBackoff:
		p.MaxBackoff = time.Duration(amount)
	case model.AttemptTimeout:
		p.AttemptTimeout = time.Duration(amount)
	case model.Replay:
		p.ReplayResult = amount != 0
	case model.Unknown:
		p.RejectUnknown = amount != 0
	case model.Retryable:
		p.Retryable = amount != 0
	case model.Transactional:
		p.Transactional = amount != 0
	case model.Isolation:
		p.Isolation = sql.IsolationLevel(amount)
	}
}

// key finds the parameter that a //do:key starts with.
func (r *Resolver) key(method *ast.Field, word directive.Word, diags *model.Diagnostics) *Key {
	var names []string
	for _, param := range method.Type.(*ast.FuncType).Params.List {
		if len(param.Names) == 0 {
			names = append(names, "")
		}
		for _, name := range param.Names {
			names = append(names, name.Name)
		}
	}
	names = WireNames(names[min(1, len(names)):])
	parts := strings.Split(word.Text, ".")
	if i := slices.Index(names, parts[0]); i >= 0 {
		return &Key{Param: i, Fields: parts[1:], Pos: word.Pos}
	}
	advice := "start with one of " + strings.Join(names, ", ")
	if len(names) == 0 {
		advice = "add one, or choose the key with do.WithKey"
	}
	diags.Errorf(r.fset.Position(word.Pos), "//do:key %s: %s has no parameter %s to send; %s", word.Text, method.Names[0].Name, parts[0], advice)
	return nil
}

func (k *Key) equal(other *Key) bool {
	if k == nil || other == nil {
		return k == other
	}
	return k.Param == other.Param && slices.Equal(k.Fields, other.Fields)
}

// WireNames returns the names on the wire of the parameters after the context.
// An unnamed or blank one is called after its position.
func WireNames(params []string) []string {
	names := slices.Clone(params)
	for i, name := range names {
		if name == "" || name == "_" {
			name = "arg" + strconv.Itoa(i)
			for slices.Contains(params, name) {
				name += "_"
			}
			names[i] = name
		}
	}
	return names
}
