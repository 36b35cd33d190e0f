package directive_test

import (
	"go/parser"
	"go/token"
	"strings"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/gen/directive"
	"github.com/dogen/dogen/internal/gen/model"
	"github.com/dogen/dogen/internal/shared/policy"
)

// scan reads comment as the doc of an interface and of its method. It returns
// nil if that is not Go.
func scan(comment string) (src string, f *directive.File) {
	src = "package p\n\n" + comment + "\ntype S interface {\n" + comment + "\nM()\n}\n"
	file, err := parser.ParseFile(token.NewFileSet(), "p.go", src, parser.ParseComments)
	if err != nil {
		return src, nil
	}
	return src, directive.Scan(file)
}

func TestValues(t *testing.T) {
	for _, c := range []struct {
		comment string
		setting model.Setting
		want    int64
	}{
		{"//do:retry maxRetries=0", model.MaxRetries, 0},
		{"//do:retry maxRetries=10 // the most", model.MaxRetries, 10},
		{"//do:retry\tmaxRetries=3\r", model.MaxRetries, 3},
		{"//do:retry timeout=500ms", model.Timeout, int64(500 * time.Millisecond)},
		{"//do:retry timeoutMs=60000", model.Timeout, int64(time.Minute)},
		{"//do:retry backoff=1ns\n//do:retry maxBackoff=1h", model.MaxBackoff, int64(time.Hour)},
		{"//do:retry attemptTimeout=1.5s", model.AttemptTimeout, int64(1500 * time.Millisecond)},
		{"//do:retry replay=result", model.Replay, 1},
		{"//do:retry replay=reject", model.Replay, 0},
		{"//do:retryable// see https://example.com", model.Retryable, 1},
		{"//do:retryable false", model.Retryable, 0},
		{"// Text.\n//\n//do:transactional\n// More text.", model.Transactional, 1},
	} {
		_, f := scan(c.comment)
		if len(f.Problems) > 0 || len(f.On) != 2 {
			t.Errorf("%q: problems %v on %d declarations", c.comment, f.Problems, len(f.On))
		}
		for _, set := range f.On {
			if got, ok := set.Values[c.setting]; !ok || got.Amount != c.want {
				t.Errorf("%q: %s = %d (set: %t), want %d", c.comment, c.setting, got.Amount, ok, c.want)
			}
		}
	}
}

func TestNearMissesAndProse(t *testing.T) {
	for comment, nearMiss := range map[string]bool{
		"// do:retry":                      true,
		"//do:Retry":                       true,
		"//DO:retry":                       true,
		"//do: retry":                      true,
		"//do :retry":                      true,
		"///do:retry":                      true,
		"//\u00a0do:retry":                 true,
		"/*do:retry*/":                     true,
		"/* do:retryable */":               true,
		"/*\ndo:retryable\n*/":             true,
		"// do: retry maxRetries=2":        true,
		"// do: key in.ID":                 true,
		"// do:retriable":                  true,
		"//dogen:retry":                    true,
		"//do:":                            true,
		"//go:retryable":                   true,
		"//go:errors io.EOF fs.ErrExist":   true,
		"//do retry maxRetries=2":          true,
		"// do.retryable":                  true,
		"// +do:key id":                    true,
		"// @do:transactional":             true,
		"// do retry it if you must":       false,
		"// do.Key":                        false,
		"// TODO: retry":                   false,
		"// Do: retry the call by hand":    false,
		"// do: nothing":                   false,
		"// Write //do:retry above it.":    false,
		"// For example:\n//\n//\t//do:x":  false,
		"//go:generate go tool dogen":      false,
		"//do:ignore the loop is per item": false,
	} {
		src, f := scan(comment)
		if got := len(f.Problems) > 0; got != nearMiss || len(f.On) > 0 {
			t.Errorf("%q: problems %v, directives %v", comment, f.Problems, f.On)
		}
		if nearMiss && !directive.Mentioned([]byte(src)) {
			t.Errorf("%q: its file would be skipped", comment)
		}
	}
}

func TestControlCharactersAreRefusedAndQuoted(t *testing.T) {
	for _, text := range []string{
		"errors a\x1b[2J.ErrX", `errors "a\x1b.ErrX"`, "errors a.Err\x1b", "vouch a\x1bc.T", "name a\x1b", "key a\x1b", "retryable \x1b", "object \x1b",
		"retry a\x1b=1", "retry a\x1b", "retry timeout=\x1b", "retry maxRetries=\x1b", "retry replay=\x1b", "transactional isolation=\x1b", "retry\x1b",
	} {
		_, f := scan("//do:" + text)
		if len(f.Problems) == 0 {
			t.Errorf("%q is accepted", text)
		}
		for _, set := range f.On {
			if len(set.Errors)+len(set.Vouches) > 0 {
				t.Errorf("%q is passed on", text)
			}
		}
		for _, p := range f.Problems {
			if strings.Contains(p.Message, "\x1b") {
				t.Errorf("%q: the message is %q", text, p.Message)
			}
		}
	}
}

// FuzzScan checks that no directive panics, vanishes or gets past the ranges.
func FuzzScan(f *testing.F) {
	for _, seed := range []string{
		"do:retry maxRetries=8 timeout=30s replay=result // why", "do:retry timeoutMs=500 backoff=1ms maxBackoff=2s attemptTimeout=1s",
		"do:retryable false", "do:transactional", "do:key in.OrderID", `do:name "shop.Cart"`, "do:errors fs.ErrNotExist *a/b.E",
		"do:object", "do:orchestrator", "do:ignore why", " do: Retry", "dogen :retry",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		src, file := scan("//" + text)
		if file == nil {
			return
		}
		found := len(file.On)+len(file.Ignores)+len(file.Problems) > 0
		if strings.HasPrefix(text, "do:") && !found {
			t.Error("the directive vanished")
		}
		if found && !directive.Mentioned([]byte(src)) {
			t.Error("its file would be skipped")
		}
		for _, p := range file.Problems {
			if p.Pos < 1 || int(p.Pos) > len(src) || strings.Contains(p.Message, "\n") {
				t.Errorf("problem %q at %d of %d", p.Message, p.Pos, len(src))
			}
		}
		for _, set := range file.On {
			for setting, v := range set.Values {
				if !inRange(setting, v.Amount) {
					t.Errorf("%s = %d", setting, v.Amount)
				}
			}
			if strings.ContainsAny(set.Name.Text+set.Key.Text, "/\\\"%?# \n") {
				t.Errorf("name %q, key %q", set.Name.Text, set.Key.Text)
			}
		}
	})
}

func inRange(setting model.Setting, amount int64) bool {
	switch setting {
	case model.MaxRetries:
		return policy.CheckMaxRetries(int(amount)) == nil
	case model.Timeout:
		return policy.CheckTimeout(time.Duration(amount)) == nil
	case model.Backoff, model.MaxBackoff, model.AttemptTimeout:
		return amount > 0
	}
	return amount == 0 || amount == 1
}
