package postgres

import "fmt"

// A paramStyle says how a group's values are passed to a statement: as an array
// for each parameter, or as plain values if there is a single write. Unpacking
// arrays would make a single write slower than it is with no grouping at all.
type paramStyle struct {
	single bool
	labels bool // dogen_records has the column label
}

// A statement has its SQL text in every style.
type statement map[paramStyle]string

func newStatement(text func(paramStyle) string) statement {
	s := statement{}
	for _, style := range []paramStyle{{}, {single: true}, {labels: true}, {single: true, labels: true}} {
		s[style] = text(style)
	}
	return s
}

// label returns sql if there is a column for labels.
func (f paramStyle) label(sql string) string {
	if f.labels {
		return sql
	}
	return ""
}

func (f paramStyle) param(n int, sqlType, array string) string {
	if f.single {
		return fmt.Sprintf("$%d::%s", n, sqlType)
	}
	return fmt.Sprintf(array, fmt.Sprintf("$%d::%s[]", n, sqlType))
}

// column is parameter n with a row for each write.
func (f paramStyle) column(n int, sqlType string) string { return f.param(n, sqlType, "unnest(%s)") }

// ids matches the record of any write, given their IDs as the first parameter.
func (f paramStyle) ids() string { return "id = " + f.param(1, "bytea", "ANY (%s)") }

// valueForRow is parameter n of the write that belongs to the current row. Unlike
// a join, it leaves the planner no choice to get wrong.
func (f paramStyle) valueForRow(n int, sqlType string) string {
	return f.param(n, sqlType, "(%s)[array_position($1, id)]")
}

// setup returns a condition that runs [setupCalls] inside the statement of a
// single write, with parameters from $n on. A group runs them in a separate
// statement.
func (f paramStyle) setup(n int) string {
	if !f.single {
		return ""
	}
	return " AND (SELECT concat(" + setupCalls(n) + ") IS NOT NULL)"
}

// insertRecords skips an ID that a transaction has locked, rather than wait for
// it.
var insertRecords = newStatement(func(f paramStyle) string {
	return `
INSERT INTO dogen_records (id, fingerprint, owner, chosen, date, lease` + f.label(", label") + `)
SELECT id, fingerprint, owner, chosen, greatest(` + now + `, stamp), ` + now + ` + nullif(lease, 0)` + f.label(", nullif(label, '')") + `
FROM (SELECT ` + f.column(1, "bytea") + `, ` + f.column(2, "bytea") + `, ` + f.column(3, "bigint") + `, ` + f.column(4, "boolean") + `,
	` + f.column(5, "bigint") + `, ` + f.column(6, "bigint") + `, ` + f.column(7, "bigint") + `, ` + f.column(8, "text") + `
) AS claims (id, fingerprint, owner, chosen, stamp, lease, lock, label)
WHERE pg_try_advisory_xact_lock_shared(lock)` + f.setup(9) + `
ON CONFLICT DO NOTHING RETURNING id`
})

// undoStale deletes the records just inserted for which [ledger.Claim.IsStale]
// holds. It must be a later statement than the insert. The insert may have
// succeeded only because the collector had just deleted the old record, and only a
// later snapshot shows the horizon that the collector raised.
var undoStale = newStatement(func(f paramStyle) string {
	stale := func(chosen, stamp, age string) string {
		return fmt.Sprintf(`(%[2]s > %[4]s + $5 OR (least(%[2]s, %[4]s - %[3]s) >
			(SELECT horizon FROM dogen_horizons AS h WHERE h.chosen = %[1]s)) IS NOT TRUE)`, chosen, stamp, age, now)
	}
	which := f.ids() + " AND " + stale("$2", "$3::bigint", "$4::bigint")
	if !f.single {
		which = `id = ANY (ARRAY(SELECT id FROM unnest($1::bytea[], $2::boolean[], $3::bigint[], $4::bigint[]) AS c (id, chosen, stamp, age)
			WHERE ` + stale("c.chosen", "stamp", "age") + "))"
	}
	return "DELETE FROM dogen_records WHERE " + which + " AND xmin = pg_current_xact_id_if_assigned()::xid RETURNING id, " + now
})

// changeRecords finishes the records that are given an outcome, and renews the others.
var changeRecords = newStatement(func(f paramStyle) string {
	owner, lease, outcome := f.valueForRow(2, "bigint"), f.valueForRow(3, "bigint"), f.valueForRow(4, "bytea")
	return `
UPDATE dogen_records SET lease = CASE WHEN ` + outcome + ` IS NULL THEN ` + now + ` + ` + lease + ` END, outcome = coalesce(outcome, ` + outcome + `)
` + f.label(", label = CASE WHEN "+outcome+" IS NULL THEN label END") + `
WHERE ` + f.ids() + ` AND owner = ` + owner + ` AND (outcome IS NULL OR ` + outcome + ` IS NOT NULL)` + f.setup(5) + `
RETURNING id`
})

var releaseRecords = newStatement(func(f paramStyle) string {
	return "DELETE FROM dogen_records WHERE " + f.ids() + " AND owner = " + f.valueForRow(2, "bigint") + " AND outcome IS NULL" + f.setup(3)
})
