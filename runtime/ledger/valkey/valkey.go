// Package valkey stores a ledger of idempotency keys in Valkey or Redis, through
// valkey-go. Any number of replicas can share it.
//
// These servers may lose acknowledged writes. The ledger notices a restart, a
// flush and a promoted replica, and from then on refuses every earlier call of
// which it has no record. So a stub's retry fails, and does not run again. A
// new call whose chosen key was lost does run again.
package valkey

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/valkey-io/valkey-go"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/ledger"
)

const name = "valkey ledger"

// A Ledger is a [ledger.Ledger] in Valkey or Redis. It must be closed.
type Ledger struct {
	core   *sqlstore.Core
	client valkey.Client
	// position is the furthest that the store has been seen to get. A store that
	// is behind it has been restored from an older copy.
	position atomic.Int64
}

// Open opens the ledger at a URL such as redis://user:password@host:6379/0, and
// creates it if it is missing. [valkey.ParseURL] has the forms for TLS, clusters
// and Sentinel. ctx bounds only the opening.
//
// It refuses a replica, and a server whose maxmemory-policy is not noeviction.
func Open(ctx context.Context, url string, opts ...ledger.Option) (*Ledger, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	return OpenConfig(ctx, config, opts...)
}

// OpenConfig is [Open] for settings that a URL cannot hold, such as certificates.
// The ledger makes a client of its own from them, and overrides those that would
// let the client send a command again.
func OpenConfig(ctx context.Context, config valkey.ClientOption, opts ...ledger.Option) (*Ledger, error) {
	periods, err := sqlstore.Periods(opts)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	l, err := connect(ctx, config, func(ctx context.Context, l *Ledger) error {
		if err := l.checkEviction(ctx); err != nil {
			return err
		}
		_, err := l.run(ctx, "open")
		return err
	})
	if err != nil {
		return nil, err
	}
	l.core.Collect(periods, l.collect)
	return l, nil
}

// OpenExisting opens a ledger for an operator. It fails if there is none, changes
// nothing as it opens, and drops no expired records.
func OpenExisting(ctx context.Context, url string) (*Ledger, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	return connect(ctx, config, func(ctx context.Context, l *Ledger) error {
		_, err := l.readStatus(ctx)
		return err
	})
}

// parseURL quotes no part of a bad URL, since any part may be the password.
func parseURL(text string) (valkey.ClientOption, error) {
	config, err := valkey.ParseURL(text)
	u, malformed := url.Parse(text)
	var reason string
	switch {
	case malformed != nil || u.Opaque != "" || strings.Contains(u.EscapedPath()+u.RawQuery+u.Fragment, "@"):
		reason = "it is not of the form redis://user:password@host:port/db, with special characters escaped"
	case err != nil:
		reason, _, _ = strings.Cut(strings.TrimPrefix(err.Error(), "valkey: "), ":")
	default:
		return config, nil
	}
	return config, fmt.Errorf("%s: cannot parse the URL: %s", name, reason)
}

func connect(ctx context.Context, config valkey.ClientOption, check func(context.Context, *Ledger) error) (*Ledger, error) {
	// The client resends what was in flight on a connection that reaches its lifetime.
	config.DisableRetry, config.ConnLifetime = true, 0
	// One group is in flight at a time, so one connection is enough.
	config.DisableCache, config.PipelineMultiplex = true, -1
	client, err := newClient(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	l := &Ledger{client: client}
	ctx, cancel := context.WithTimeout(ctx, sqlstore.LongTimeout)
	defer cancel()
	if err := check(ctx, l); err != nil {
		client.Close()
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	l.core = sqlstore.Start(sqlstore.Config{
		Name:        name,
		Timeout:     sqlstore.DefaultTimeout,
		TimeoutHint: "the server does not answer",
		IsFull:      func(err error) bool { return hasCode(err, outOfMemory) },
		Commit:      l.commit,
	})
	return l, nil
}

// newClient is [valkey.NewClient], which takes no context, until ctx ends.
func newClient(ctx context.Context, config valkey.ClientOption) (valkey.Client, error) {
	var client valkey.Client
	done := make(chan error)
	go func() {
		var err error
		client, err = valkey.NewClient(config)
		select {
		case done <- err:
		case <-ctx.Done():
			if err == nil {
				client.Close()
			}
		}
	}()
	select {
	case err := <-done:
		return client, err
	case <-ctx.Done():
		return nil, fmt.Errorf("the server does not answer: %w", ctx.Err())
	}
}

func (l *Ledger) checkEviction(ctx context.Context) error {
	policy, err := evictionPolicy.Exec(ctx, l.client, keys, nil).ToString()
	if err == nil && policy != "noeviction" {
		err = errors.New("maxmemory-policy is " + policy + ", under which the server may evict keys; set it to noeviction")
	}
	return err
}

// Close stops the ledger and closes its connections.
func (l *Ledger) Close() error {
	l.core.Close()
	l.client.Close()
	return nil
}

// Claim implements [ledger.Ledger].
func (l *Ledger) Claim(ctx context.Context, c ledger.Claim) (ledger.Record, error) {
	return l.core.Claim(ctx, c)
}

// Renew implements [ledger.Ledger].
func (l *Ledger) Renew(ctx context.Context, c ledger.Claim) error {
	return l.core.Change(ctx, sqlstore.Renew, c, nil)
}

// Finish implements [ledger.Ledger]. With no room for the outcome it returns
// [ledger.ErrFull], and an empty outcome always fits.
func (l *Ledger) Finish(ctx context.Context, c ledger.Claim, outcome []byte) error {
	return l.core.Change(ctx, sqlstore.Finish, c, outcome)
}

// Release implements [ledger.Ledger].
func (l *Ledger) Release(ctx context.Context, c ledger.Claim) error {
	return l.core.Change(ctx, sqlstore.Release, c, nil)
}
