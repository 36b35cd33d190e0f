package generator

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Apply makes the changes. It writes all new content to temporary files before
// it touches any output, so a full disk or a read-only directory leaves every
// file as it was, and no reader sees half of one.
func Apply(changes []Change) error {
	staged := map[string]string{}
	defer func() {
		for _, temp := range staged {
			_ = os.Remove(temp) // only after a failure, which is the error to report
		}
	}()
	for _, c := range changes {
		if c.New == nil {
			continue
		}
		// The go command ignores a name that starts with a dot.
		staged[c.Path] = filepath.Join(filepath.Dir(c.Path), ".dogen-"+rand.Text())
		if err := os.WriteFile(staged[c.Path], c.New, 0o666); err != nil {
			return fmt.Errorf("writing %s: %w", c.Path, err)
		}
	}
	for _, c := range changes {
		var err error
		if c.New == nil {
			if err = os.Remove(c.Path); errors.Is(err, os.ErrNotExist) {
				continue // another run was quicker
			}
		} else {
			err = os.Rename(staged[c.Path], c.Path)
		}
		if err != nil {
			return err
		}
		delete(staged, c.Path)
	}
	return nil
}
