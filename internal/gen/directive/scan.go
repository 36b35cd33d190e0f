// Package directive parses dogen's directives, the comments such as //do:retry, in
// one Go file. It needs syntax only, and knows nothing of inheritance.
package directive

import (
	"fmt"
	"go/ast"
	"go/token"

	"github.com/dogen/dogen/internal/gen/model"
)

// File holds the directives of a file, and what is wrong with them.
type File struct {
	// On holds the directives of each *ast.TypeSpec, method (*ast.Field) and
	// *ast.FuncDecl that has any, even if they are all wrong.
	On       map[ast.Node]Set
	Ignores  []Word // the reason of each //do:ignore, at the comment's position
	Problems []Problem
}

// Set is what the directives in one doc comment say.
type Set struct {
	Values       map[model.Setting]Value
	Key          Word // Text is "" without //do:key
	Name         Word // Text is "" without //do:name
	Errors       []Word
	Vouches      []Word
	Object       bool
	Orchestrator bool
}

// Value is a setting's value: a count, nanoseconds, or 1 for true and for
// replay=result.
type Value struct {
	Amount int64
	Pos    token.Pos
}

// Word is one argument of a directive.
type Word struct {
	Text string
	Pos  token.Pos
}

// Problem is a directive that is wrong, misplaced or misspelled.
type Problem struct {
	Pos     token.Pos
	Message string
}

// Scan reads every comment of a file that was parsed with its comments.
func Scan(file *ast.File) *File {
	f := &File{On: map[ast.Node]Set{}}
	owners := docOwners(file)
	for _, group := range file.Comments {
		for _, comment := range group.List {
			f.read(comment, owners[group])
		}
	}
	return f
}

// Annotated reports whether the type, or a method that it declares, carries a
// directive.
func (f *File) Annotated(spec *ast.TypeSpec) bool {
	_, found := f.On[spec]
	for _, member := range Members(spec.Type) {
		_, on := f.On[member]
		found = found || on
	}
	return found
}

// Members returns the methods and embedded types of an interface literal,
// with the members of literals that it embeds. For any other type, it returns
// that type as if it were embedded.
func Members(expr ast.Expr) []*ast.Field {
	literal, ok := ast.Unparen(expr).(*ast.InterfaceType)
	if !ok {
		return []*ast.Field{{Type: expr}}
	}
	var members []*ast.Field
	for _, field := range literal.Methods.List {
		if _, nested := ast.Unparen(field.Type).(*ast.InterfaceType); nested {
			members = append(members, Members(field.Type)...)
		} else {
			members = append(members, field)
		}
	}
	return members
}

// Doc returns the doc comment of a type, which is on the declaration unless
// that is a group.
func Doc(decl *ast.GenDecl, spec *ast.TypeSpec) *ast.CommentGroup {
	if spec.Doc == nil && len(decl.Specs) == 1 {
		return decl.Doc
	}
	return spec.Doc
}

// place is a set of the kinds of declaration that a directive may stand on.
type place int

const (
	onInterface place = 1 << iota
	onMethod
	onFunction
)

func (p place) String() string {
	switch p {
	case onInterface:
		return "a top-level interface"
	case onMethod:
		return "a method of an interface"
	case onFunction:
		return "a function"
	default:
		return "a top-level interface or one of its methods"
	}
}

// owner is the declaration that a doc comment belongs to.
type owner struct {
	node  ast.Node
	place place
}

func docOwners(file *ast.File) map[*ast.CommentGroup]owner {
	owners := map[*ast.CommentGroup]owner{}
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			owners[decl.Doc] = owner{decl, onFunction}
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				spec, ok := spec.(*ast.TypeSpec)
				if !ok {
					continue
				}
				owners[Doc(decl, spec)] = owner{spec, onInterface}
				for _, member := range Members(spec.Type) {
					if len(member.Names) > 0 {
						owners[member.Doc] = owner{member, onMethod}
					}
				}
			}
		}
	}
	return owners
}

func (f *File) problemf(pos token.Pos, format string, args ...any) {
	f.Problems = append(f.Problems, Problem{pos, fmt.Sprintf(format, args...)})
}
