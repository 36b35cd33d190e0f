package baseline

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/mod/modfile"
)

// relink makes the copy of a revision build where it is. A relative path in a
// go.mod or a go.work may lead out of the repository, or to something that git
// does not track, and go.work itself is often untracked.
func (t *Tree) relink(ctx context.Context, dir string) error {
	err := filepath.WalkDir(t.Root, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.Name() != "go.mod" || !d.Type().IsRegular() {
			return err
		}
		return t.relinkModule(path)
	})
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "go", "env", "GOWORK")
	cmd.Dir = dir
	work, err := output(cmd)
	if err != nil || work == "off" {
		return err
	}
	if old := Enclosing(t.Dir, "go.work"); work == "" && old != "" {
		work = t.New(filepath.Join(old, "go.work"))
	}
	if work == "" {
		return nil
	}
	return t.relinkWorkspace(work)
}

// module returns where the old version finds a module that a file in the working
// tree's folder names: in the copy if it is there, and otherwise where it is now.
func (t *Tree) module(folder, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(folder, path)
	}
	if exists(filepath.Join(t.Old(path), "go.mod")) {
		return t.Old(path)
	}
	return path
}

// relinkReplacements calls set for each replacement by a folder, in a file of the
// working tree's folder.
func (t *Tree) relinkReplacements(list []*modfile.Replace, folder string, set func(oldPath, oldVersion, newPath, newVersion string) error) (err error) {
	for _, r := range list {
		if modfile.IsDirectoryPath(r.New.Path) {
			err = errors.Join(err, set(r.Old.Path, r.Old.Version, t.module(folder, r.New.Path), ""))
		}
	}
	return err
}

func (t *Tree) relinkModule(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// The go command reports a broken go.mod if it needs it. A vendored module needs
	// no replacement, and must list each as vendor/modules.txt does.
	if file, _ := modfile.Parse(path, text, nil); file != nil && !exists(filepath.Join(filepath.Dir(path), "vendor", "modules.txt")) {
		if err := t.relinkReplacements(file.Replace, t.New(filepath.Dir(path)), file.AddReplace); err != nil {
			return err
		}
		return os.WriteFile(path, modfile.Format(file.Syntax), 0o666)
	}
	return nil
}

// relinkWorkspace writes a go.work for the copy: the revision's own if it has one,
// and otherwise the one in use, without the modules that are new.
func (t *Tree) relinkWorkspace(work string) error {
	source, target := work, filepath.Join(t.temp, "go.work")
	if old := t.Old(work); old != work && exists(old) {
		source = old
		if exists(filepath.Join(filepath.Dir(old), "vendor", "modules.txt")) {
			t.Env = []string{"GOWORK=" + old}
			return nil
		}
	}
	text, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	file, err := modfile.ParseWork(work, text, nil)
	if err != nil {
		return err
	}
	var uses []*modfile.Use
	for _, use := range file.Use {
		if path := t.module(filepath.Dir(work), use.Path); t.Old(path) == path || t.New(path) != path {
			uses = append(uses, &modfile.Use{Path: path})
		}
	}
	file.SetUse(uses)
	err = t.relinkReplacements(file.Replace, filepath.Dir(work), file.AddReplace)
	file.Cleanup()
	if sums, missing := os.ReadFile(source + ".sum"); missing == nil {
		err = errors.Join(err, os.WriteFile(target+".sum", sums, 0o666))
	}
	t.Env = []string{"GOWORK=" + target}
	return errors.Join(err, os.WriteFile(target, modfile.Format(file.Syntax), 0o666))
}
