package postgres

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
	"time"
)

const (
	// probeWait is how long a pool may take to give a connection before it counts as full.
	probeWait = time.Second
	// measurementLife is the longest that a measurement is believed. Others may share the pool.
	measurementLife = 30 * time.Second
)

// errPoolFull means that a transaction must give its connection back, and wait for room.
var errPoolFull = errors.New("the pool has no connection to spare")

// A capacity knows how many connections the methods' pool can give.
//
// The real limit may be hidden, in PgBouncer or in a pgxpool behind a *sql.DB. Methods
// could then take every connection, and all wait for one more. So before a method
// runs beside more transactions than any did lately, its transaction proves that
// connections are left. If none is, the limit has been found: the transaction gives
// its connection back, and waits for room.
type capacity struct {
	db *sql.DB

	begun   atomic.Int64  // transactions that have a server's connection
	probing chan struct{} // held during a probe
	last    atomic.Pointer[measurement]
}

// A measurement says that the pool has size connections, or at least as many if it was not full.
type measurement struct {
	size int
	full bool
	at   time.Time
}

// life is short for a small pool, which may really be a server that was slow to connect.
func (m measurement) life() time.Duration {
	if !m.full {
		return measurementLife
	}
	return min(time.Duration(m.size)*time.Second, measurementLife)
}

func newCapacity(db *sql.DB) *capacity {
	return &capacity{db: db, probing: make(chan struct{}, 1)}
}

func (p *capacity) measured() measurement {
	if m := p.last.Load(); m != nil && time.Since(m.at) < m.life() {
		return *m
	}
	return measurement{}
}

// size returns the pool's limit, or 0 if none is known.
func (p *capacity) size() int {
	stated := p.db.Stats().MaxOpenConnections
	if m := p.measured(); m.full && (stated == 0 || m.size < stated) {
		return m.size
	}
	return stated
}

// leaveRoom returns errPoolFull if t, whose method is about to run, must not keep its
// connection. pid is the server process that it runs in.
func (t *transaction) leaveRoom(ctx context.Context, pid int32) error {
	l, depth := t.ledger, t.claim.Depth
	behindPooler := uint32(pid) != t.line.conn.PgConn().PID() // a pooler makes one up for its client
	if !behindPooler && l.db.Stats().MaxOpenConnections > 0 {
		return nil
	}
	if err := l.capacity.measure(ctx, depth, l.room.Recheck); err != nil {
		return err
	}
	if l.room.OverCapacity(depth) {
		return errPoolFull
	}
	return nil
}

// measure finds out whether the pool has connections to spare, unless that is known.
// An outermost transaction wants two, since a call that it makes must leave one too.
// If the pool is full, expired is called when that is no longer believed.
func (p *capacity) measure(ctx context.Context, depth int, expired func()) error {
	spare := max(2-depth, 1)
	known := func() bool {
		m := p.measured()
		return m.full || int(p.begun.Load())+spare <= m.size
	}
	if known() {
		return nil
	}
	select {
	case p.probing <- struct{}{}:
		defer func() { <-p.probing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if known() {
		return nil
	}
	wait, cancel := context.WithTimeout(ctx, probeWait)
	defer cancel()
	got := 0
	for ; got < spare; got++ {
		tx, err := p.db.BeginTx(wait, nil) // PgBouncer gives a connection only to a transaction
		if err != nil && wait.Err() == nil {
			return nil //nolint:nilerr // a connection that fails says nothing of the pool's size
		}
		if err != nil {
			break
		}
		defer tx.Rollback() //nolint:errcheck,gocritic // it has done nothing, and is held until the probe ends
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	m := measurement{size: int(p.begun.Load()) + got, full: got < spare, at: time.Now()}
	if p.last.Store(&m); m.full {
		time.AfterFunc(m.life(), expired)
	}
	return nil
}
