package testserver

import (
	"path/filepath"
	"testing"
	"time"
)

// Standby starts a server that streams from p, until the test ends. It is
// asynchronous until [Postgres.WaitForStandbys] is called on p.
func (p *Postgres) Standby(t testing.TB) *Postgres {
	t.Helper()
	s := p.copy(t, "--write-recovery-conf")
	p.Await(t, "SELECT count(*) > 0 FROM pg_stat_replication WHERE state = 'streaming'")
	return s
}

// Restored starts a server from a backup of p's files, until the test ends. It takes
// writes, on the same timeline as p.
func (p *Postgres) Restored(t testing.TB) *Postgres {
	t.Helper()
	return p.copy(t)
}

func (p *Postgres) copy(t testing.TB, args ...string) *Postgres {
	t.Helper()
	s := &Postgres{program: p.program, settings: p.settings}
	s.addr, s.releaseAddr = reserveAddr(t)
	t.Cleanup(s.Remove)
	backup := Program(t, "pg_basebackup", filepath.Dir(p.program))
	if err := s.create(backup, append(args, "--dbname="+p.DSN("postgres"), "--checkpoint=fast", "--no-sync", "--no-manifest")...); err != nil {
		t.Fatal(err)
	}
	s.WaitForStandbys(t, false) // the setting was copied too
	return s
}

// WaitForStandbys sets whether commits on p wait for a standby.
func (p *Postgres) WaitForStandbys(t testing.TB, wait bool) {
	t.Helper()
	names := "''"
	if wait {
		names = "'*'"
	}
	p.Exec(t, "ALTER SYSTEM SET synchronous_standby_names = "+names, "SELECT pg_reload_conf()")
	p.Await(t, "SELECT current_setting('synchronous_standby_names') = "+names)
	if wait {
		// Commits wait only once the checkpointer has read the setting.
		p.Exec(t, "CHECKPOINT")
	}
}

// Promote makes a standby a primary, and starts it first if it is down.
func (p *Postgres) Promote(t testing.TB) {
	t.Helper()
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	p.Exec(t, "SELECT pg_promote(false)")
	p.Await(t, "SELECT NOT pg_is_in_recovery()")
}

// CatchUp waits until p, a standby, has applied all that the primary has written.
func (p *Postgres) CatchUp(t testing.TB, primary *Postgres) {
	t.Helper()
	position, err := primary.query("SELECT pg_current_wal_flush_lsn()")
	if err != nil {
		t.Fatal(err)
	}
	p.Await(t, "SELECT pg_last_wal_replay_lsn() >= '"+position+"'")
}

// Exec runs statements in the database postgres, each in its own transaction.
func (p *Postgres) Exec(t testing.TB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if err := p.exec(statement); err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
	}
}

// Await waits until a query in the database postgres answers true.
func (p *Postgres) Await(t testing.TB, query string) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		answer, err := p.query(query)
		if answer == "t" {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("never true: %s (error: %v)", query, err)
		}
	}
}
