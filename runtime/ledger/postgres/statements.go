package postgres

import "fmt"

// A form is a way to pass a group's values to a statement: in an array for each
// parameter, or plainly if there is only one write. Unpacking arrays would
// make a lone write slower than it is with no grouping at all.
type form struct{ lone bool }

// A statement has its text in both forms.
type statement map[form]string

func newStatement(text func(form) string) statement {
	return statement{{lone: true}: text(form{lone: true}), {}: text(form{})}
}

func (f form) pick(n int, sqlType, array string) string {
	if f.lone {
		return fmt.Sprintf("$%d::%s", n, sqlType)
	}
	return fmt.Sprintf(array, fmt.Sprintf("$%d::%s[]", n, sqlType))
}

// column is parameter n with a row for each write.
func (f form) column(n int, sqlType string) string { return f.pick(n, sqlType, "unnest(%s)") }

// ids matches the record of any write, given their IDs as the first parameter.
func (f form) ids() string { return "id = " + f.pick(1, "bytea", "ANY (%s)") }

// its is parameter n of the write for this record. Unlike a join, it leaves the
// planner no choice to get wrong.
func (f form) its(n int, sqlType string) string {
	return f.pick(n, sqlType, "(%s)[array_position($1, id)]")
}

// guard does for a lone write what a statement of its own does for a group. Its
// parameters start at n.
func (f form) guard(n int) string {
	if !f.lone {
		return ""
	}
	return " AND (SELECT concat(" + guardCalls(n) + ") IS NOT NULL)"
}

// insertRecords passes over an ID that a transaction holds, rather than wait.
var insertRecords = newStatement(func(f form) string {
	return `
INSERT INTO dogen_records (id, fingerprint, owner, chosen, date, lease)
SELECT id, fingerprint, owner, chosen, greatest(` + now + `, stamp), ` + now + ` + nullif(lease, 0)
FROM (SELECT ` + f.column(1, "bytea") + `, ` + f.column(2, "bytea") + `, ` + f.column(3, "bigint") + `, ` + f.column(4, "boolean") + `,
	` + f.column(5, "bigint") + `, ` + f.column(6, "bigint") + `, ` + f.column(7, "bigint") + `
) AS claims (id, fingerprint, owner, chosen, stamp, lease, lock)
WHERE pg_try_advisory_xact_lock_shared(lock)` + f.guard(8) + `
ON CONFLICT DO NOTHING RETURNING id`
})

// undoStale is [ledger.Claim.IsStale] for the records just inserted. It has to
// be a later statement than the insert: if a collector's commit is what let the
// insert through, only a later snapshot shows the horizon that it raised.
var undoStale = newStatement(func(f form) string {
	stale := func(chosen, stamp, age string) string {
		return fmt.Sprintf(`(%[2]s > %[4]s + $5 OR (least(%[2]s, %[4]s - %[3]s) >
			(SELECT horizon FROM dogen_horizons AS h WHERE h.chosen = %[1]s)) IS NOT TRUE)`, chosen, stamp, age, now)
	}
	which := f.ids() + " AND " + stale("$2", "$3::bigint", "$4::bigint")
	if !f.lone {
		which = `id = ANY (ARRAY(SELECT id FROM unnest($1::bytea[], $2::boolean[], $3::bigint[], $4::bigint[]) AS c (id, chosen, stamp, age)
			WHERE ` + stale("c.chosen", "stamp", "age") + "))"
	}
	return "DELETE FROM dogen_records WHERE " + which + " AND xmin = pg_current_xact_id_if_assigned()::xid RETURNING id, " + now
})

// changeRecords finishes the records that are given an outcome, and renews the others.
var changeRecords = newStatement(func(f form) string {
	owner, lease, outcome := f.its(2, "bigint"), f.its(3, "bigint"), f.its(4, "bytea")
	return `
UPDATE dogen_records SET lease = CASE WHEN ` + outcome + ` IS NULL THEN ` + now + ` + ` + lease + ` END, outcome = coalesce(outcome, ` + outcome + `)
WHERE ` + f.ids() + ` AND owner = ` + owner + ` AND (outcome IS NULL OR ` + outcome + ` IS NOT NULL)` + f.guard(5) + `
RETURNING id`
})

var releaseRecords = newStatement(func(f form) string {
	return "DELETE FROM dogen_records WHERE " + f.ids() + " AND owner = " + f.its(2, "bigint") + " AND outcome IS NULL" + f.guard(3)
})
