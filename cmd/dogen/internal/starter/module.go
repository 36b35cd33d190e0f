package starter

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
)

const (
	dogenModule = "github.com/dogen/dogen"
	dogenTool   = dogenModule + "/cmd/dogen"
)

// Module is the user's module.
type Module struct {
	dir  string
	file *modfile.File
}

// FindModule returns the module that dir, an absolute path, is in or will be in.
func FindModule(dir string) (*Module, error) {
	for ; ; dir = filepath.Dir(dir) {
		name := filepath.Join(dir, "go.mod")
		if _, err := os.Stat(name); err == nil {
			file, err := readModule(name)
			return &Module{dir, file}, err
		}
		if dir == filepath.Dir(dir) {
			return nil, errors.New("init needs a module, and found no go.mod; make one first, as in go mod init example.com/shop")
		}
	}
}

func readModule(name string) (*modfile.File, error) {
	text, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	file, err := modfile.Parse(name, text, nil)
	if err == nil && file.Module == nil {
		err = fmt.Errorf("%s has no module line", name)
	}
	return file, err
}

// A Step is a run of the go command in the module's folder.
type Step struct {
	Dir  string
	Args []string
	Note string // what the user should know of it, if anything
}

func (s Step) String() string { return "go " + strings.Join(s.Args, " ") }

// Command returns the command that takes the step.
func (s Step) Command(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", s.Args...)
	cmd.Dir = s.Dir
	return cmd
}

// Steps returns what the module still needs before go tool dogen runs in it and
// generated code compiles. A version that the module has chosen stays; without
// one it gets the code of the running program, which wrote the stub.
func (m *Module) Steps(ctx context.Context) []Step {
	edit := Step{Dir: m.dir, Args: []string{"mod", "edit", "-tool", dogenTool}}
	unversioned := dogenModule + "@" + module.ZeroPseudoVersion("")
	switch version, clone := origin(); {
	case slices.ContainsFunc(m.file.Tool, func(t *modfile.Tool) bool { return t.Path == dogenTool }):
		return nil
	case slices.ContainsFunc(m.file.Require, func(r *modfile.Require) bool { return r.Mod.Path == dogenModule }):
	case slices.Contains(strings.Fields(m.goOutput(ctx, "list", "-m")), dogenModule): // its workspace has dogen in it
	case slices.ContainsFunc(m.file.Replace, func(r *modfile.Replace) bool { return r.Old == module.Version{Path: dogenModule} }):
		edit.Args = append(edit.Args, "-require", unversioned)
	case clone != "":
		edit.Args = append(edit.Args, "-require", unversioned, "-replace", dogenModule+"="+clone)
		edit.Note = "This dogen was built from a clone, so go.mod now points at that clone. To use a release instead:\n" +
			"  go mod edit -dropreplace " + dogenModule + " -droprequire " + dogenModule + "\n  go get -tool " + dogenTool + "@latest"
	default:
		return []Step{{Dir: m.dir, Args: []string{"get", "-tool", dogenTool + "@" + version}}}
	}
	// Listing the tool fills in what it requires. go get would also ask the proxy
	// about dogen itself, and fail where that refuses, though a clone is at hand.
	list := Step{Dir: m.dir, Args: []string{"list", "-mod=mod", dogenTool}}
	if work := m.goOutput(ctx, "env", "GOWORK"); work != "" && work != "off" {
		list.Args = []string{"list", dogenTool} // a workspace refuses the flag, and keeps its own sums
	}
	return []Step{edit, list}
}

// Vendored reports whether the module builds from a vendor folder of its own.
func (m *Module) Vendored() bool {
	_, err := os.Stat(filepath.Join(m.dir, "vendor", "modules.txt"))
	return err == nil
}

// goOutput returns what the go command prints. If it fails, so will a step, in the
// go command's own words.
func (m *Module) goOutput(ctx context.Context, args ...string) string {
	answer, _ := Step{Dir: m.dir, Args: args}.Command(ctx).Output()
	return strings.TrimSpace(string(answer))
}

// origin says where the running program's code can be had: at a version if the
// go command downloaded it, or else in the clone that it was built from.
func origin() (version, clone string) {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Path == dogenModule && info.Main.Sum != "" {
		return info.Main.Version, ""
	}
	_, source, _, _ := runtime.Caller(0)
	clone = filepath.Join(source, "..", "..", "..", "..", "..")
	if file, err := readModule(filepath.Join(clone, "go.mod")); err == nil && filepath.IsAbs(clone) && file.Module.Mod.Path == dogenModule {
		return "", clone
	}
	return "latest", ""
}
