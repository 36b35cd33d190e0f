package policy

import (
	"database/sql"
	"fmt"
)

var isolationNames = map[sql.IsolationLevel]string{
	sql.LevelDefault:        "default",
	sql.LevelReadCommitted:  "readCommitted",
	sql.LevelRepeatableRead: "repeatableRead",
	sql.LevelSerializable:   "serializable",
}

// IsolationName returns a level as //do:transactional spells it.
func IsolationName(level sql.IsolationLevel) string { return isolationNames[level] }

// ParseIsolation reads the value of isolation.
func ParseIsolation(text string) (sql.IsolationLevel, error) {
	for level, name := range isolationNames {
		if name == text {
			return level, nil
		}
	}
	return 0, fmt.Errorf("isolation is %q; write readCommitted, repeatableRead, serializable or default", text)
}
