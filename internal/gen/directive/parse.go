package directive

import (
	"go/ast"
	"go/token"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dogen/dogen/internal/gen/model"
	"github.com/dogen/dogen/internal/shared/policy"
)

// kinds lists the directives that stand on a declaration. Only //do:ignore,
// which may stand on any line, is missing.
var kinds = map[string]struct {
	place place
	read  func(*line)
}{
	"retry":         {onInterface | onMethod, (*line).retry},
	"retryable":     {onInterface | onMethod, func(l *line) { l.flag(model.Retryable) }},
	"transactional": {onInterface | onMethod, (*line).transactional},
	"key":           {onMethod, (*line).key},
	"errors":        {onInterface, (*line).errors},
	"vouch":         {onInterface, (*line).vouch},
	"name":          {onInterface, (*line).name},
	"object":        {onInterface, func(l *line) { l.bare(&l.set.Object) }},
	"orchestrator":  {onFunction, func(l *line) { l.bare(&l.set.Orchestrator) }},
}

var names = append(slices.Sorted(maps.Keys(kinds)), "ignore")

// line is one directive, being read into the Set of its declaration.
type line struct {
	*File
	ast.Directive
	words []Word
	set   *Set
}

func (f *File) read(comment *ast.Comment, on owner) {
	text := withoutReason(comment.Text)
	d, ok := ast.ParseDirective(comment.Slash, text)
	if !ok || d.Tool != "do" {
		name, near := nearMiss(comment.Text)
		if !near && on.place&(onInterface|onMethod) != 0 {
			name, near = wrongPrefix(comment.Text)
		}
		if near {
			f.problemf(comment.Slash, "this is not a directive, so it would be ignored; write //do:%s, in lower case and with no spaces", name)
		} else if strings.HasPrefix(comment.Text, "//do:") {
			f.problemf(comment.Slash, "//do: is not followed by a directive; use one of //do:%s", strings.Join(names, ", //do:"))
		}
		return
	}
	if d.Name == "ignore" {
		f.ignore(comment)
		return
	}
	if name, near := nearMiss(comment.Text[len(text):]); near {
		f.problemf(comment.Slash+token.Pos(len(text)), "this is a remark, so it would be ignored; write //do:%s on a line of its own", name)
	}
	kind, known := kinds[d.Name]
	if !known {
		f.problemf(d.Slash, "unknown directive %q; %s", "//do:"+d.Name, suggest(d.Name, "//do:", names))
		return
	}
	if kind.place&on.place == 0 {
		f.problemf(d.Slash, "//do:%s has no effect here; put it directly above %v", d.Name, kind.place)
		return
	}
	set := f.On[on.node]
	if set.Values == nil {
		set.Values = map[model.Setting]Value{}
	}
	if args, err := d.ParseArgs(); err != nil {
		f.problemf(d.ArgsPos, "%v", err)
	} else {
		l := &line{File: f, Directive: d, set: &set}
		for _, arg := range args {
			l.words = append(l.words, Word{arg.Arg, arg.Pos})
		}
		kind.read(l)
	}
	f.On[on.node] = set
}

// withoutReason cuts a trailing "// why" from a line comment.
func withoutReason(text string) string {
	body, _, _ := strings.Cut(text[2:], "//")
	return text[:2] + body
}

func (f *File) ignore(comment *ast.Comment) {
	reason := strings.Trim(strings.TrimPrefix(comment.Text, "//do:ignore"), "/ \t")
	if reason == "" {
		f.problemf(comment.Slash, "//do:ignore needs a reason; write why the finding does not apply after it")
		return
	}
	f.Ignores = append(f.Ignores, Word{reason, comment.Slash})
}

func (l *line) bare(flag *bool) {
	if len(l.words) > 0 {
		l.problemf(l.words[0].Pos, "//do:%s takes no arguments; start a remark with //", l.Name)
	}
	*flag = true
}

func (l *line) flag(setting model.Setting) {
	switch {
	case len(l.words) == 0, len(l.words) == 1 && l.words[0].Text == "true":
		l.assign(setting, Value{1, l.Slash})
	case len(l.words) == 1 && l.words[0].Text == "false":
		l.assign(setting, Value{0, l.Slash})
	default:
		l.problemf(l.words[0].Pos, "//do:%s takes nothing, or false; policy keys go in //do:retry, and a remark starts with //", l.Name)
	}
}

// transactional reads a flag that may take an isolation level in place of its value.
func (l *line) transactional() {
	if len(l.words) == 0 || len(l.words) == 1 && (l.words[0].Text == "true" || l.words[0].Text == "false") {
		l.flag(model.Transactional)
		return
	}
	l.assign(model.Transactional, Value{1, l.Slash})
	for _, word := range l.words {
		text, ok := strings.CutPrefix(word.Text, string(model.Isolation)+"=")
		if !ok {
			l.problemf(word.Pos, "//do:transactional takes nothing, false, or a level as in isolation=serializable; policy keys go in //do:retry, and a remark starts with //")
			return
		}
		level, err := policy.ParseIsolation(text)
		if err != nil {
			l.problemf(word.Pos, "%v", err)
			return
		}
		l.assign(model.Isolation, Value{int64(level), word.Pos})
	}
}

func (l *line) assign(setting model.Setting, value Value) {
	if _, twice := l.set.Values[setting]; twice {
		l.problemf(value.Pos, "%s is set twice; keep one", setting)
		return
	}
	l.set.Values[setting] = value
}

func (l *line) key() {
	l.single(&l.set.Key, "a parameter or a field of one, as in //do:key in.OrderID", func(text string) bool {
		return !slices.ContainsFunc(strings.Split(text, "."), func(part string) bool { return !token.IsIdentifier(part) })
	})
}

func (l *line) name() {
	l.single(&l.set.Name, "a name of letters, digits, '.', '_' and '-', as in //do:name shop.Cart", func(text string) bool {
		// A segment of dots alone would be cleaned out of a URL's path.
		return strings.Trim(text, ".") != "" && !strings.ContainsFunc(text, func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-", r)
		})
	})
}

// single reads a directive that takes one argument and may not be repeated.
func (l *line) single(into *Word, want string, valid func(string) bool) {
	switch {
	case into.Text != "":
		l.problemf(l.Slash, "//do:%s is given twice; keep one", l.Name)
	case len(l.words) != 1:
		l.problemf(l.Slash, "//do:%s takes one argument: %s", l.Name, want)
	case !valid(l.words[0].Text):
		l.problemf(l.words[0].Pos, "//do:%s cannot use %q; write %s", l.Name, l.words[0].Text, want)
	default:
		*into = l.words[0]
	}
}

func (l *line) errors() {
	if len(l.words) == 0 {
		l.problemf(l.Slash, "//do:errors names no error; list them, as in //do:errors fs.ErrNotExist")
	}
	for _, word := range l.words {
		if _, name := SplitError(word.Text); !token.IsIdentifier(name) || strings.Contains(word.Text, ",") || !printable(word.Text) {
			l.problemf(word.Pos, "//do:errors cannot use %q; write names such as fs.ErrNotExist, with spaces between them", word.Text)
			continue
		}
		l.set.Errors = append(l.set.Errors, word)
	}
}

func (l *line) vouch() {
	if len(l.words) == 0 {
		l.problemf(l.Slash, "//do:vouch names nothing; list types or fields, as in //do:vouch shop.Status shop.Order.Extra")
	}
	for _, word := range l.words {
		if !token.IsIdentifier(word.Text[strings.LastIndex(word.Text, ".")+1:]) || strings.ContainsAny(word.Text, ",*[") || !printable(word.Text) {
			l.problemf(word.Pos, "//do:vouch cannot use %q; write names such as shop.Status or shop.Order.Extra, with spaces between them", word.Text)
			continue
		}
		l.set.Vouches = append(l.set.Vouches, word)
	}
}

// printable reports whether a later message can show text without quoting it.
func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

// SplitError splits an argument of //do:errors into a package's name or path,
// which may be empty, and a name in that package. A leading * is dropped.
func SplitError(text string) (pkg, name string) {
	text = strings.TrimPrefix(text, "*")
	dot := strings.LastIndex(text, ".")
	return text[:max(dot, 0)], text[dot+1:]
}
