package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
)

// An Addition is a table, a column or an index that a feature adds to the format's
// first tables. Replicas that do not know it must be able to ignore it, and calls
// must work without it.
type Addition struct {
	// Feature completes "cannot ...", as in "list abandoned calls".
	Feature string
	// Probe is SQL that changes nothing, and fails unless the addition is there and
	// the role may use it as the feature does.
	Probe string
	// SQL creates the addition, and ends with a semicolon. Where the database has
	// IF NOT EXISTS, it must be harmless to repeat.
	SQL string
}

// Additions is all that a store has added, oldest first.
type Additions []*Addition

// SQL returns the migration that creates them all.
func (all Additions) SQL() string {
	var b strings.Builder
	for _, a := range all {
		b.WriteString("\n" + a.SQL + "\n")
	}
	return b.String()
}

// Missing holds, for each addition that a ledger must do without, the error that its
// feature gives. That error names the migration.
type Missing map[*Addition]error

// Ensure creates the additions that are not there, by passing their SQL to create,
// and returns those that are still missing. A nil create leaves the store as it is.
// migration tells the user where to find the SQL, as in "postgres.Migration".
func (all Additions) Ensure(ctx context.Context, conn *sql.Conn, migration string, create func(sql string) error) (Missing, error) {
	missing := Missing{}
	for _, a := range all {
		probe := func() error {
			_, err := conn.ExecContext(ctx, a.Probe)
			return err
		}
		cause := probe()
		if cause != nil && create != nil {
			// If replicas start at once, all but one may fail, and then find the winner's work.
			failure := create(a.SQL)
			if cause = probe(); cause != nil && failure != nil {
				cause = failure
			}
		}
		if cause == nil {
			continue
		}
		if _, err := conn.ExecContext(ctx, "SELECT 1"); err != nil {
			return nil, cause // the connection failed, which says nothing about the addition
		}
		missing[a] = fmt.Errorf("cannot %s until the SQL of %s is run, the role is granted what it creates, and the ledger is opened again: %w", a.Feature, migration, cause)
	}
	return missing, nil
}
