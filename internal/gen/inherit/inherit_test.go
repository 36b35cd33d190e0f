package inherit_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/dogen/dogen/internal/gen/inherit"
	"github.com/dogen/dogen/internal/gen/model"
	"github.com/dogen/dogen/internal/testkit/testmodule"
)

// TestOrigins resolves an interface that embeds one from a package on disk.
func TestOrigins(t *testing.T) {
	module := testmodule.New(t)
	testmodule.Write(t, filepath.Join(module, "base", "base.go"), []byte(`package base
//do:retry timeout=20s maxRetries=7 replay=reject
type Cart interface {
	//do:retry maxRetries=8
	//do:key id
	Add(ctx any, id string) error
}`))
	testmodule.Write(t, filepath.Join(module, "shop.go"), []byte(`package shop
import "example.com/m/base"
//do:retry timeout=30s backoff=1ms
type Shop interface{ base.Cart }`))
	pkgs, err := packages.Load(&packages.Config{Dir: module, Mode: packages.LoadSyntax}, ".")
	if err != nil {
		t.Fatal(err)
	}
	pass := pkgs[0]
	r := inherit.New(pass.Fset, func(string) (string, []string) {
		return "base", []string{filepath.Join(module, "base", "base.go")}
	})
	r.Add(pass.PkgPath, pass.Syntax)
	shop, diags := r.Resolve(pass.PkgPath, "Shop")
	if len(diags) != 1 || !diags[0].Warning || !strings.HasPrefix(diags[0].Message, "timeout is not changed for Add") {
		t.Fatalf("diagnostics %v, want a warning that Shop's timeout reaches no method", diags)
	}
	p := shop.Methods[0].Policy
	if got := fmt.Sprint(p.MaxRetries, p.Timeout, p.Backoff, p.MaxBackoff, p.ReplayResult); got != "8 20s 1ms 2s true" {
		t.Errorf("policy = %s", got)
	}
	for setting, want := range map[model.Setting]string{
		model.MaxRetries: "method base.Cart 4",
		model.Timeout:    "embedded interface base.Cart 2",
		model.Backoff:    "interface shop.Shop 3",
		model.MaxBackoff: "default  0",
		model.Replay:     "implied base.Cart 5",
	} {
		o := p.Origins[setting]
		if got := fmt.Sprintf("%v %s %d", o.Source, o.Interface, o.Pos.Line); got != want {
			t.Errorf("%s comes from %q, want %q", setting, got, want)
		}
	}
	if cart, _ := r.Resolve("example.com/m/base", "Cart"); cart == nil || cart.WireName != "base.Cart" {
		t.Errorf("the imported interface resolves to %+v", cart)
	}
}

// TestDiamonds would not end if each of the 2^60 paths were followed.
func TestDiamonds(t *testing.T) {
	var src strings.Builder
	src.WriteString("package p\n//do:retry\ntype I0 interface{ M() }\n")
	for i := 1; i <= 60; i++ {
		fmt.Fprintf(&src, "type L%d I%d\ntype R%[1]d I%[2]d\n//do:retry\ntype I%[1]d interface{ L%[1]d; R%[1]d }\n", i, i-1)
	}
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, "p.go", src.String(), parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	r := inherit.New(fset, nil)
	r.Add("p", []*ast.File{file})
	if iface, diags := r.Resolve("p", "I60"); len(diags) > 0 || len(iface.Methods) != 1 {
		t.Errorf("methods %v, diagnostics %v", iface.Methods, diags)
	}
}
