//go:build linux

package crashtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/runtime/ledger"
)

//go:generate go tool dogen

// ErrDeclined is what Transfer returns, after writing, for some calls.
var ErrDeclined = errors.New("declined")

// Bank's methods each leave an effect that names the call, and return a token
// that names the run.
//
//do:retry maxRetries=10 timeout=30s backoff=50ms maxBackoff=1s attemptTimeout=1500ms
type Bank interface {
	Notify(ctx context.Context, call int) (token string, err error)

	//do:retry replay=result
	Charge(ctx context.Context, call int) (token string, err error)

	//do:retryable
	//do:retry replay=result
	Quote(ctx context.Context, call int) (token string, err error)

	//do:transactional
	Transfer(ctx context.Context, call int) (token string, err error)
}

// Counter is a named object.
//
//do:object
//do:transactional
//do:retry maxRetries=10 timeout=30s backoff=50ms maxBackoff=1s attemptTimeout=1500ms
type Counter interface {
	Increment(ctx context.Context) (int, error)
}

// The SQL has its values written in, since the drivers differ in their parameters.
// No table has a constraint that would stop a second commit.
var schema = []string{
	`CREATE TABLE transfers (n integer NOT NULL, token text NOT NULL)`,
	`CREATE TABLE counters (name varchar(20) PRIMARY KEY, value integer NOT NULL)`,
}

// A bank appends to a file, which no rollback undoes and no kill loses.
type bank struct{ effects *os.File }

func (b bank) Notify(_ context.Context, call int) (string, error) {
	token := rand.Text()
	if _, err := fmt.Fprintln(b.effects, call, token); err != nil {
		panic(err)
	}
	sleepBriefly()
	for call == held && exists(b.effects.Name()+holdSuffix(os.Getpid())) {
		time.Sleep(5 * time.Millisecond)
	}
	return token, nil
}

func (b bank) Charge(ctx context.Context, call int) (string, error) { return b.Notify(ctx, call) }
func (b bank) Quote(ctx context.Context, call int) (string, error)  { return b.Notify(ctx, call) }

func (b bank) Transfer(ctx context.Context, call int) (string, error) {
	token, _ := b.Notify(ctx, call)
	if _, err := ledger.Tx(ctx).ExecContext(ctx, fmt.Sprintf(`INSERT INTO transfers VALUES (%d, '%s')`, call, token)); err != nil {
		return "", err
	}
	if isDeclined(call) {
		return "", ErrDeclined
	}
	return token, nil
}

// The call held stays inside its method while a file, named for the process, is
// beside the effects.
const held = -1

func holdSuffix(pid int) string { return fmt.Sprint(".hold-", pid) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isDeclined(call int) bool { return call%23 == 0 }

// sleepBriefly gives a signal time to land inside a method.
func sleepBriefly() { time.Sleep(retry.Jitter(2 * time.Millisecond)) }

type counter string

func openCounter(_ context.Context, name string) (Counter, error) { return counter(name), nil }

// Increment takes no lock, so it loses counts unless the object has one.
func (c counter) Increment(ctx context.Context) (value int, err error) {
	tx := ledger.Tx(ctx)
	if err := tx.QueryRowContext(ctx, `SELECT value FROM counters WHERE name = '`+string(c)+`'`).Scan(&value); err != nil {
		return 0, err
	}
	sleepBriefly()
	_, err = tx.ExecContext(ctx, fmt.Sprintf(`UPDATE counters SET value = %d WHERE name = '%s'`, value+1, c))
	return value + 1, err
}
