package parser

import (
	"encoding/json"
	"errors"
	"go/build"
	"os"
	"path/filepath"

	"github.com/dogen/dogen/internal/gen/model"
)

// outputsIn returns the names of the files in dir that are named as outputs.
// A directory that cannot be read has none, and is the go command's to report.
func outputsIn(dir string) []string {
	entries, _ := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		name := entry.Name()
		if _, ok := model.SourcePath(name); ok && !entry.IsDir() && name[0] != '.' && name[0] != '_' {
			names = append(names, name)
		}
	}
	return names
}

// hideOutputs writes an overlay that hides, from the go command, the outputs in
// the directories that patterns name. It returns its path, or "" if there are
// none. This is for speed alone: merely to list a package, the go command reads
// all that it imports, and the runtime brings in net/http. That is a quarter
// of the time of a run on one package.
func (l *loader) hideOutputs(patterns []string) (string, error) {
	hidden := map[string]string{}
	for _, dir := range patterns {
		if !build.IsLocalImport(dir) {
			continue
		}
		for _, name := range outputsIn(filepath.Join(l.dir, dir)) {
			path := filepath.Join(l.dir, dir, name)
			source, _ := model.SourcePath(path)
			content, _ := os.ReadFile(path) // readFolder reports an error
			// Without its source, it may be all that makes the directory a package.
			if _, err := os.Stat(source); err == nil && model.IsOutput(path, content) {
				hidden[filepath.Join(dir, name)] = ""
			}
		}
	}
	if len(hidden) == 0 {
		return "", nil
	}
	f, err := os.CreateTemp("", "dogen-*.json")
	if err != nil {
		return "", err
	}
	return f.Name(), errors.Join(json.NewEncoder(f).Encode(struct{ Replace map[string]string }{hidden}), f.Close())
}
