package parser

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"go/version"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// listing is what the go command says about a package's directory.
type listing struct {
	Dir, ImportPath, Name string

	GoFiles, CgoFiles, TestGoFiles, XTestGoFiles []string
	IgnoredGoFiles, InvalidGoFiles               []string

	Module *packages.Module
	Error  *struct{ Err string }
}

// copied reports whether the directory is the go command's copy of a dependency.
func (p listing) copied() bool {
	m := p.Module
	if m == nil || m.Main {
		return false
	}
	// A module that is replaced by a directory is the user's own, until it is vendored.
	return m.Replace == nil || m.Replace.Version != "" || strings.HasSuffix(filepath.ToSlash(p.Dir), "/vendor/"+p.ImportPath)
}

// predatesGenerics reports whether the module's go line is too old for the
// output. Requiring dogen raises it, but sharing a workspace with dogen does not.
func (p listing) predatesGenerics() bool {
	return p.Module != nil && p.Module.GoVersion != "" && version.Compare("go"+p.Module.GoVersion, "go1.18") < 0
}

// list runs go list. go/packages cannot stand in here: it names test files
// only after it has loaded all that they import.
func (l *loader) list(patterns ...string) ([]listing, error) {
	const fields = "Dir,ImportPath,Name,GoFiles,CgoFiles,TestGoFiles,XTestGoFiles,IgnoredGoFiles,InvalidGoFiles,Module,Error"
	args := slices.Concat([]string{"list", "-e", "-find", "-buildvcs=false", "-json=" + fields}, l.flags, []string{"--"}, patterns)
	var stderr bytes.Buffer
	cmd := exec.CommandContext(l.ctx, "go", args...)
	cmd.Dir, cmd.Stderr = l.dir, &stderr
	cmd.Env = append(cmd.Environ(), l.env...)
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("listing packages: %s", cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
	}
	var listings []listing
	for dec := json.NewDecoder(bytes.NewReader(out)); dec.More(); {
		var p listing
		if err := dec.Decode(&p); err != nil {
			return nil, fmt.Errorf("listing packages: %w", err)
		}
		listings = append(listings, p)
	}
	return listings, nil
}

// readFolders reads the directories of the packages that match patterns.
func (l *loader) readFolders(patterns []string) ([]*folder, error) {
	if len(patterns) == 0 {
		patterns = []string{"."}
	}
	listings, err := l.list(patterns...)
	if err != nil {
		return nil, err
	}
	if len(listings) == 0 {
		return nil, fmt.Errorf("no packages match %s", strings.Join(patterns, " "))
	}
	var folders []*folder
	var errs []error
	for _, p := range listings {
		switch {
		case p.ImportPath == "command-line-arguments":
			errs = append(errs, errors.New("dogen takes packages, not files; name the directory, as in ./cart"))
		case p.Error != nil && len(p.built()) == 0:
			// With files, the error may come from old output, and parsing finds any other.
			errs = append(errs, errors.New(p.Error.Err))
		default:
			f, err := l.readFolder(p)
			folders, errs = append(folders, f), append(errs, err)
		}
	}
	return folders, errors.Join(errs...)
}

// built returns the files that are part of this build or of its tests.
func (p listing) built() []string {
	return slices.Concat(p.GoFiles, p.CgoFiles, p.TestGoFiles, p.XTestGoFiles, p.InvalidGoFiles)
}
