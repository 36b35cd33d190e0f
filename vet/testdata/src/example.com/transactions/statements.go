package transactions

import (
	"context"
	"database/sql"

	"github.com/dogen/dogen/runtime/ledger"
)

type texts struct{ db *sql.DB }

func (t texts) Post(context.Context) error { // want Post:"effects"
	t.db.Query("/* app=shop */ INSERT INTO t VALUES (1) RETURNING id")            // want `beside`
	t.db.Query("# add it\nINSERT INTO t VALUES (1)")                              // want `beside`
	t.db.Query("-- it's new\nWITH x AS (SELECT 1) INSERT INTO t SELECT * FROM x") // want `beside`
	t.db.Query("CALL debit(1)")                                                   // want `beside`
	t.db.Query(`UPDATE"t" SET n = 1`)                                             // want `beside`
	t.db.Query(`SELECT '--', 'C:\', j #> $1; DELETE FROM t`)                      // want `beside`
	t.db.Query(`SELECT 'it\'s'; DELETE FROM t`)                                   // want `beside`
	t.db.Exec("SELECT 1; TRUNCATE t")                                             // want `beside`

	t.db.Query("WITH x AS (SELECT 1 FROM t WHERE note = 'please update me') SELECT * FROM x")
	t.db.Query("WITH x AS (SELECT 1 FROM t) -- never delete these\nSELECT * FROM x")
	t.db.Exec("WITH x AS (SELECT replace (a, 'b', 'c') FROM t FOR UPDATE SKIP LOCKED) SELECT * FROM x")
	t.db.Exec("/* ping */ SELECT 1; -- and no more")
	t.db.Exec(`SELECT 'it''s; delete me', "a; delete b", $q$'; delete me$q$, E'\'; delete \' me'`)
	return nil
}

type prepared struct {
	db          *sql.DB
	add, lookup *sql.Stmt
}

func newPrepared(db *sql.DB) (p prepared) {
	p.add, _ = db.Prepare("INSERT INTO t VALUES (1) RETURNING id")
	p.lookup, _ = db.Prepare("SELECT n FROM t WHERE note = $1")
	return p
}

func (p prepared) Post(ctx context.Context) error { // want Post:"effects"
	update, _ := p.db.PrepareContext(ctx, "UPDATE t SET n = 1")
	defer update.Close()
	update.ExecContext(ctx) // want `beside its transaction \(sql.Stmt.ExecContext\)`
	p.add.QueryRow()        // want `\(sql.Stmt.QueryRow\)`

	p.lookup.Exec("delete me")
	ledger.Tx(ctx).Stmt(p.add).Exec()
	inTx, _ := ledger.Tx(ctx).Prepare("UPDATE t SET n = 1")
	inTx.Exec()
	return nil
}
