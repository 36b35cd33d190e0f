package baseline

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

// gitCommand allows git no protocol, since a partial clone would fetch what it lacks.
func gitCommand(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "GIT_ALLOW_PROTOCOL=none", "GIT_NO_LAZY_FETCH=1")
	return cmd
}

// output runs a command, and fails with what it wrote to its standard error.
func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		err = errors.New(string(bytes.TrimSpace(exit.Stderr)))
	}
	return strings.TrimSuffix(string(out), "\n"), err
}

// resolve returns the top of the working tree around dir, and the commit that a
// revision names.
func resolve(ctx context.Context, dir, revision string) (top, commit string, err error) {
	git := func(args ...string) (string, error) { return output(gitCommand(ctx, dir, args...)) }
	up, err := git("rev-parse", "--show-cdup")
	if err != nil {
		return "", "", fmt.Errorf("%q is not a folder, and there is no git repository to look it up in: %w", revision, err)
	}
	if commit, err = git("rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}"); err == nil {
		return filepath.Join(dir, up), commit, nil
	}
	if shallow, _ := git("rev-parse", "--is-shallow-repository"); shallow == "true" {
		return "", "", fmt.Errorf("revision %q is not in this shallow clone; fetch it, or clone with the whole history", revision)
	}
	return "", "", fmt.Errorf("unknown revision %q, and no folder has that name; check its spelling, or fetch it", revision)
}

// export writes the files of a commit into a new folder. It reads git's objects
// itself: git archive leaves out what is marked export-ignore, and both it and a
// checkout run filters, which may use the network.
func export(ctx context.Context, repository, commit, to string) error {
	listing, err := output(gitCommand(ctx, repository, "ls-tree", "-r", "-z", "--full-tree", commit))
	if err != nil {
		return fmt.Errorf("listing the files of %s: %w", commit, err)
	}
	if err := os.MkdirAll(to, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(to)
	if err != nil {
		return err
	}
	defer root.Close()

	var files []entry
	var ids strings.Builder
	for line := range strings.FieldsFuncSeq(listing, func(r rune) bool { return r == 0 }) {
		info, name, _ := strings.Cut(line, "\t")
		fields := strings.Fields(info) // the mode, the type and the ID
		if fields[1] == "blob" {
			files = append(files, entry{name: name, link: fields[0] == "120000"})
			fmt.Fprintln(&ids, fields[2])
		} else if sub := filepath.Join(repository, name); filepath.IsLocal(name) && exists(filepath.Join(sub, ".git")) {
			if err := export(ctx, sub, fields[2], filepath.Join(to, name)); err != nil {
				return fmt.Errorf("submodule %q: %w", name, err)
			}
		}
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd := gitCommand(ctx, repository, "cat-file", "--batch")
	cmd.Stdin = strings.NewReader(ids.String())
	pipe, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	blobs := bufio.NewReader(pipe)
	for _, f := range files {
		if err = f.write(root, blobs); err != nil {
			cancel()
			break
		}
	}
	return cmp.Or(err, cmd.Wait())
}

type entry struct {
	name string
	link bool
}

// write makes the file from the next object that git cat-file --batch prints.
func (e entry) write(root *os.Root, blobs *bufio.Reader) error {
	var id string
	var size int64
	if _, err := fmt.Fscanf(blobs, "%s blob %d\n", &id, &size); err != nil {
		return fmt.Errorf("this clone lacks the old content of %q; if it is a partial clone, fetch the revision without a filter", e.name)
	}
	content := make([]byte, size+1) // with the newline that follows it
	if _, err := io.ReadFull(blobs, content); err != nil {
		return err
	}
	if err := root.MkdirAll(path.Dir(e.name), 0o777); err != nil {
		return err
	}
	if e.link {
		return root.Symlink(string(content[:size]), e.name)
	}
	return root.WriteFile(e.name, content[:size], 0o666)
}
