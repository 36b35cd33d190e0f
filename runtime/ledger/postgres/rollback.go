package postgres

import (
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
)

func isConflict(err error) bool { return hasCode(err, serializationFailure, deadlock) }

// markRefusal marks the error of a transaction's last statements as a certain rollback,
// if the server refused them for what the method did. A deferred trigger may raise any
// code, so this lists the others: those of a connection, a server or a pooler in
// trouble. They stay in doubt, and the caller's retry settles them.
func markRefusal(err error) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || e.SeverityUnlocalized != "ERROR" || e.Code == readOnlyTransaction {
		return err
	}
	// 40 has conflicts, which sqlstore marks, and "completion unknown".
	for _, class := range []string{"08", "40", "53", "57", "58", "XX"} {
		if strings.HasPrefix(e.Code, class) {
			return err
		}
	}
	return sqlstore.RolledBack(err)
}

// afterCommitError hides the code of a failure that came after a commit, so that it
// cannot be taken for a conflict of the method's own transaction.
func afterCommitError(err error) error {
	if isConflict(err) {
		return errors.New(err.Error())
	}
	return err
}
