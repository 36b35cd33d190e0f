// Package baseline finds the old version of the user's source that dogen breaking
// compares with: a folder, or a git revision that it copies to a temporary one. It
// changes nothing in the repository, and fetches nothing.
package baseline

import (
	"cmp"
	"context"
	"fmt"
	"go/build"
	"os"
	"path/filepath"
)

// Tree is an old version of the source around the current directory.
type Tree struct {
	Root    string   // the top of the old version
	Current string   // the folder of the working tree that Root corresponds to
	Dir     string   // where the go command runs: the old version of the current directory
	Env     []string // what the go command needs in its environment there

	// Missing is set if the old version has no directory or module at Dir.
	Missing bool

	temp string
}

// Open returns the version that against names, as seen from dir. A name that is
// both a revision and a folder is the revision. Close the tree after use.
func Open(ctx context.Context, dir, against string) (*Tree, error) {
	folder := against
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(dir, against)
	}
	info, statErr := os.Stat(folder)
	isFolder := statErr == nil && info.IsDir()
	if !filepath.IsAbs(against) && !build.IsLocalImport(filepath.ToSlash(against)) {
		dir, err := filepath.EvalSymlinks(dir) // as git sees it
		if err != nil {
			return nil, err
		}
		top, commit, err := resolve(ctx, dir, against)
		if err == nil {
			return openRevision(ctx, dir, top, commit)
		} else if !isFolder {
			return nil, err
		}
	}
	if !isFolder {
		return nil, fmt.Errorf("%q is not a folder", against)
	}
	return openFolder(dir, folder), nil
}

// Close removes the copy of a revision.
func (t *Tree) Close() error { return os.RemoveAll(t.temp) }

// Old returns the old version of a path in the working tree.
func (t *Tree) Old(path string) string { return move(path, t.Current, t.Root) }

// New is the inverse of Old.
func (t *Tree) New(path string) string { return move(path, t.Root, t.Current) }

// move returns what is to the folder to as path is to from. It leaves a path that
// is outside from as it is.
func move(path, from, to string) string {
	if rel, err := filepath.Rel(from, path); err == nil && filepath.IsLocal(rel) {
		return filepath.Join(to, rel)
	}
	return path
}

// openFolder takes the top of a repository, a workspace or a module for the old
// version of the one around dir, and a folder inside a module for that of dir.
func openFolder(dir, folder string) *Tree {
	t := &Tree{Root: folder}
	for _, marker := range []string{".git", "go.work", "go.mod"} {
		if exists(filepath.Join(folder, marker)) {
			t.Current = cmp.Or(t.Current, Enclosing(dir, marker))
		}
	}
	if Enclosing(folder, "go.mod") == "" {
		t.Current = cmp.Or(t.Current, Enclosing(dir, ".git"))
	}
	t.Current = cmp.Or(t.Current, dir)
	t.Dir = t.Old(dir)
	t.Missing = !exists(t.Dir)
	// The folder may lie inside the working tree, whose workspace does not list it.
	if work := Enclosing(t.Dir, "go.work"); work == "" || work == Enclosing(dir, "go.work") && Enclosing(folder, "go.mod") != Enclosing(dir, "go.mod") {
		t.Env = []string{"GOWORK=off"}
	} else if os.Getenv("GOWORK") != "off" {
		t.Env = []string{"GOWORK=" + filepath.Join(work, "go.work")}
	}
	return t
}

func openRevision(ctx context.Context, dir, top, commit string) (_ *Tree, err error) {
	t := &Tree{Current: top}
	if t.temp, err = os.MkdirTemp("", "dogen-breaking-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = t.Close() // the first error is the one to report
		}
	}()
	t.Root = filepath.Join(t.temp, "src")
	t.Dir = t.Old(dir)
	if err := export(ctx, top, commit, t.Root); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(t.Dir, 0o777); err != nil { // a pattern may lead out of it
		return nil, err
	}
	t.Missing = Enclosing(t.Dir, "go.mod") == "" && Enclosing(dir, "go.mod") != ""
	return t, t.relink(ctx, dir)
}

// Enclosing returns the nearest folder, from dir upwards, that holds the name, or "".
func Enclosing(dir, name string) string {
	for !exists(filepath.Join(dir, name)) {
		if filepath.Dir(dir) == dir {
			return ""
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
