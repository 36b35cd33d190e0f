package parser

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// listing is what the go command says about a package's directory.
type listing struct {
	Dir, ImportPath, Name string

	GoFiles, CgoFiles, TestGoFiles, XTestGoFiles []string
	IgnoredGoFiles, InvalidGoFiles               []string

	Error *struct{ Err string }
}

// list runs go list. go/packages cannot stand in here: it names test files
// only after it has loaded all that they import.
func (l *loader) list(overlay string, patterns ...string) ([]listing, error) {
	const fields = "Dir,ImportPath,Name,GoFiles,CgoFiles,TestGoFiles,XTestGoFiles,IgnoredGoFiles,InvalidGoFiles,Error"
	args := slices.Concat([]string{"list", "-e", "-find", "-buildvcs=false", "-json=" + fields}, l.flags)
	if overlay != "" {
		args = append(args, "-overlay="+overlay)
	}
	args = append(append(args, "--"), patterns...)
	var stderr bytes.Buffer
	cmd := exec.CommandContext(l.ctx, "go", args...)
	cmd.Dir, cmd.Stderr = l.dir, &stderr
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
	overlay, err := l.hideOutputs(patterns)
	if overlay != "" {
		defer os.Remove(overlay)
	}
	if err != nil {
		return nil, err
	}
	listings, err := l.list(overlay, patterns...)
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
