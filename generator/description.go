package generator

import (
	"database/sql"
	"strconv"
	"strings"
	"time"

	"github.com/dave/jennifer/jen"

	"github.com/dogen/dogen/internal/gen/model"
)

// writeDescription writes the policies and declared errors, which the stub and
// the dispatcher share. They are in functions because init may assign an error.
func (s *service) writeDescription() {
	var methods, errs []jen.Code
	for _, m := range s.Methods {
		methods = append(methods, s.policy(m))
	}
	for _, e := range s.Errors {
		if e.Type != nil {
			errs = append(errs, s.qual(stubPath, "ErrorType").Types(s.typ(e.Type)).Call(jen.Lit(e.WireName)))
		} else {
			errs = append(errs, s.qual(stubPath, "Sentinel").Call(jen.Lit(e.WireName), s.qual(e.Object.Pkg().Path(), e.Object.Name())))
		}
	}
	fields := []jen.Code{
		keyed("Name", jen.Lit(s.WireName)),
		keyed("Methods", jen.Index().Add(s.qual(stubPath, "Method"), lines("{", "}", methods...))),
	}
	if len(errs) > 0 {
		list := jen.Index().Add(s.qual(stubPath, "Error"))
		fields = append(fields, keyed("Errors", jen.Func().Params().Add(list).Block(jen.Return(jen.Add(list, lines("{", "}", errs...))))))
	}
	s.doc("%s returns what the directives of %s say.", s.describe, s.Name)
	s.Func().Id(s.describe).Params().Add(s.qual(stubPath, "Service")).Block(
		jen.Return(s.qual(stubPath, "Service").Add(lines("{", "}", fields...))),
	)
}

// policy writes out a method's whole policy, so that the defaults of a later
// runtime cannot change what the doc comment promises.
func (s *service) policy(m *model.Method) jen.Code {
	p := m.Policy
	return jen.ValuesFunc(func(g *jen.Group) {
		add := func(given bool, name string, value jen.Code) {
			if given {
				g.Add(keyed(name, value))
			}
		}
		add(true, "Name", jen.Lit(m.Name))
		add(p.MaxRetries != 0, "MaxRetries", jen.Lit(p.MaxRetries))
		add(true, "Timeout", s.duration(p.Timeout))
		add(true, "Backoff", s.duration(p.Backoff))
		add(true, "MaxBackoff", s.duration(p.MaxBackoff))
		add(p.AttemptTimeout != 0, "AttemptTimeout", s.duration(p.AttemptTimeout))
		add(p.Retryable, "Retryable", jen.True())
		add(p.ReplayResult, "ReplayResult", jen.True())
		add(p.Transactional, "Transactional", jen.True())
		if p.Isolation != sql.LevelDefault { // only then is the package imported
			g.Add(keyed("Isolation", s.qual("database/sql", "Level"+strings.ReplaceAll(p.Isolation.String(), " ", ""))))
		}
		add(p.RejectUnknown, "RejectUnknown", jen.True())
		add(m.StreamIn() >= 0, "StreamIn", jen.True())
		add(m.StreamOut() >= 0, "StreamOut", jen.True())
		add(m.Key != "", "Key", jen.Lit(m.Key))
	})
}

var units = []struct {
	name string
	size time.Duration
}{{"Hour", time.Hour}, {"Minute", time.Minute}, {"Second", time.Second}, {"Millisecond", time.Millisecond}, {"Microsecond", time.Microsecond}}

// duration writes d in the largest unit that divides it.
func (f *file) duration(d time.Duration) jen.Code {
	name, count := "Nanosecond", d
	for _, unit := range units {
		if d%unit.size == 0 {
			name, count = unit.name, d/unit.size
			break
		}
	}
	if count == 1 {
		return f.qual("time", name)
	}
	return jen.Id(strconv.FormatInt(int64(count), 10)).Op("*").Add(f.qual("time", name))
}

func keyed(name string, value jen.Code) jen.Code { return jen.Id(name).Op(":").Add(value) }
