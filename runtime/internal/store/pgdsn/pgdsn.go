// Package pgdsn reports a malformed PostgreSQL connection string (DSN) without
// revealing its password.
package pgdsn

import (
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// Redact says why a DSN could not be parsed, and quotes none of it. pgx hides the
// password only where it can find it, and a syntax error may quote a part of it.
func Redact(err error) error {
	reason := "it is not valid"
	if e, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		blank := *e
		blank.ConnString = ""
		reason = strings.TrimPrefix(blank.Error(), "cannot parse ``: ")
		if !strings.HasPrefix(reason, "failed to configure TLS") {
			reason, _, _ = strings.Cut(reason, " (")
		}
	}
	return errors.New("cannot parse the DSN: " + reason)
}
