package main

import (
	"bytes"
	"os"
	"time"

	"github.com/dogen/dogen/generator"
	"github.com/dogen/dogen/internal/gen/model"
)

// placeholderStart begins the file that stands in for stale output which cannot be
// removed yet. go generate lists its files first, and stops with an error if one
// is gone when its turn comes. It does not list a placeholder.
const placeholderStart = model.Header + `

//go:build ignore

// This file is no longer needed.`

const placeholder = placeholderStart + ` Delete it, or dogen will on a later run.

package ignore
`

// placeholderLife is how long go generate leaves a placeholder. Another go generate
// that listed the file before it was emptied may still be running.
const placeholderLife = 10 * time.Minute

// deferRemovals returns the changes without the removal of any file that a running
// go generate may have yet to read. Such a file becomes, or stays, a placeholder.
func deferRemovals(changes []generator.Change) []generator.Change {
	if os.Getenv("GOFILE") == "" {
		return changes
	}
	var kept []generator.Change
	for _, c := range changes {
		if removesPlaceholder(c) {
			if info, err := os.Stat(c.Path); err == nil && time.Since(info.ModTime()) < placeholderLife {
				continue
			}
		} else if c.New == nil {
			c.New = []byte(placeholder)
		}
		kept = append(kept, c)
	}
	return kept
}

func removesPlaceholder(c generator.Change) bool {
	return c.New == nil && bytes.HasPrefix(c.Old, []byte(placeholderStart))
}
