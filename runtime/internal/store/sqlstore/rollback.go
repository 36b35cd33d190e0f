package sqlstore

import (
	"fmt"

	"github.com/dogen/dogen/runtime/ledger"
)

// RolledBack marks the failure of a transaction that certainly committed nothing,
// such as a COMMIT that the database answered with an error.
func RolledBack(err error) error { return fmt.Errorf("%w: %w", ledger.ErrRolledBack, err) }

// isConflict reports whether err says that the transaction lost to another.
func (k *Core) isConflict(err error) bool {
	return err != nil && k.IsConflict != nil && k.IsConflict(err)
}

// A conflictError is [ledger.ErrConflict], with the database's own error.
type conflictError struct{ cause error }

func (e conflictError) Error() string   { return "conflict with another transaction: " + e.cause.Error() }
func (e conflictError) Unwrap() []error { return []error{ledger.ErrConflict, e.cause} }
