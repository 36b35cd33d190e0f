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
	var steps []Step
	add := func(note string, args ...string) { steps = append(steps, Step{m.dir, args, note}) }
	get := func(version string) { add("", "get", "-tool", dogenTool+"@"+version) }

	required := slices.IndexFunc(m.file.Require, func(r *modfile.Require) bool { return r.Mod.Path == dogenModule })
	replaced := slices.ContainsFunc(m.file.Replace, func(r *modfile.Replace) bool { return r.Old == module.Version{Path: dogenModule} })
	switch version, clone := origin(); {
	case slices.ContainsFunc(m.file.Tool, func(t *modfile.Tool) bool { return t.Path == dogenTool }):
	case m.inWorkspaceWithDogen(ctx):
		add("", "mod", "edit", "-tool", dogenTool)
	case required >= 0:
		get(m.file.Require[required].Mod.Version)
	case replaced:
		get(module.ZeroPseudoVersion(""))
	case clone != "":
		add("This dogen was built from a clone, so go.mod now points at that clone. To use a release instead:\n"+
			"  go mod edit -dropreplace "+dogenModule+" -droprequire "+dogenModule+"\n  go get -tool "+dogenTool+"@latest",
			"mod", "edit", "-replace", dogenModule+"="+clone)
		get(module.ZeroPseudoVersion(""))
	default:
		get(version)
	}
	return steps
}

// Vendored reports whether the module builds from a vendor folder of its own.
func (m *Module) Vendored() bool {
	_, err := os.Stat(filepath.Join(m.dir, "vendor", "modules.txt"))
	return err == nil
}

func (m *Module) inWorkspaceWithDogen(ctx context.Context) bool {
	main, _ := Step{Dir: m.dir, Args: []string{"list", "-m"}}.Command(ctx).Output() // the next step reports a broken module
	return slices.Contains(strings.Fields(string(main)), dogenModule)
}

// origin says where the running program's code can be had: at a version if the
// go command downloaded it, or else in the clone that it was built from.
func origin() (version, clone string) {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Path == dogenModule && info.Main.Sum != "" {
		return info.Main.Version, ""
	}
	_, source, _, _ := runtime.Caller(0)
	clone = filepath.Join(source, "..", "..", "..")
	if file, err := readModule(filepath.Join(clone, "go.mod")); err == nil && filepath.IsAbs(clone) && file.Module.Mod.Path == dogenModule {
		return "", clone
	}
	return "latest", ""
}
