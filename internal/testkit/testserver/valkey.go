package testserver

import (
	"context"
	"os/exec"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/valkey-io/valkey-go"
)

// A Valkey is a throwaway server of Valkey if that is installed, and otherwise of
// Redis. It saves nothing unless it is told to.
type Valkey struct {
	daemon
	databases atomic.Int64
}

// StartValkey runs a server of the test's own until the test ends. The arguments
// are the server's, such as "--appendonly", "yes".
func StartValkey(t testing.TB, args ...string) *Valkey {
	t.Helper()
	v := newValkey(t, args)
	t.Cleanup(v.remove)
	return v
}

// SharedValkey returns the one server of this test binary, which the first use
// starts. The package's TestMain must call [Run].
func SharedValkey(t testing.TB) *Valkey {
	t.Helper()
	return share(func() *Valkey { return newValkey(t, []string{"--databases", "4096"}) })
}

func newValkey(t testing.TB, args []string) *Valkey {
	t.Helper()
	program, err := exec.LookPath("valkey-server")
	if err != nil {
		program = Program(t, "redis-server")
	}
	v := &Valkey{}
	v.create(t, func(host, port string) error {
		v.argv = append([]string{program, "--bind", host, "--port", port, "--save", "", "--repl-diskless-sync-delay", "0"}, args...)
		v.ready = func() error {
			_, err := v.Do("DBSIZE") // fails while the server loads its data
			return err
		}
		return nil
	})
	return v
}

// NewDatabase returns the URL of a numbered database that no other test has.
func (v *Valkey) NewDatabase(testing.TB) string {
	return "redis://" + v.addr + "/" + strconv.FormatInt(v.databases.Add(1)-1, 10)
}

// Do runs a command on the first database, and returns its reply.
func (v *Valkey) Do(command ...string) (any, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	client, err := valkey.NewClient(valkey.ClientOption{
		InitAddress: []string{v.addr}, ForceSingleClient: true, PipelineMultiplex: -1, DisableCache: true, DisableRetry: true,
	})
	if client != nil {
		defer client.Close()
	}
	if err != nil {
		return nil, err
	}
	return client.Do(ctx, client.B().Arbitrary(command...).Build()).ToAny()
}
