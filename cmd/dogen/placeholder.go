package main

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/dogen/dogen/generator"
	"github.com/dogen/dogen/internal/gen/model"
)

// placeholder stands in for stale output that cannot be removed yet. go generate
// lists its files first, and stops with an error if one is gone when its turn
// comes. It does not list this one, so the next run is free to remove it.
const placeholder = model.Header + `

//go:build ignore

// This file is no longer needed. Delete it, or dogen will on its next run.

package ignore
`

// deferRemovals turns the removal of each file that a running go generate may
// have yet to read into a placeholder.
func deferRemovals(changes []generator.Change) {
	current, pkg := os.Getenv("GOFILE"), os.Getenv("GOPACKAGE")
	if current == "" {
		return
	}
	for i, c := range changes {
		// It reads a package's files in the order of their names.
		name := relative(c.Path)
		read := name == filepath.Base(name) && name < current && bytes.Contains(c.Old, []byte("\npackage "+pkg+"\n"))
		if c.New == nil && !read && !removesPlaceholder(c) {
			changes[i].New = []byte(placeholder)
		}
	}
}

func removesPlaceholder(c generator.Change) bool {
	return c.New == nil && string(c.Old) == placeholder
}
