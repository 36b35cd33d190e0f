package flow_test

import (
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestOnlyTheSeamImportsDBOS(t *testing.T) {
	names, err := filepath.Glob("*.go")
	must(t, err)
	var importers []string
	for _, name := range names {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		must(t, err)
		for _, spec := range file.Imports {
			if strings.Contains(spec.Path.Value, "github.com/dbos-inc/") && !strings.HasPrefix(name, "dbos") {
				importers = append(importers, name)
			}
		}
	}
	wantList(t, "the files that import DBOS and are not named for it", slices.Compact(importers))
}
