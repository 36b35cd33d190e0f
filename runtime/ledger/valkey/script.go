package valkey

import (
	"context"
	_ "embed"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/ledger"
)

// format is the version of the layout in ledger.lua.
const format = 1

const recordsKey = "{dogen}:records"

// The braces put all the keys into one slot of a cluster.
var keys = []string{recordsKey, "{dogen}:random", "{dogen}:chosen"}

//go:embed ledger.lua
var source string

var (
	script = valkey.NewLuaScript(source)

	// evictionPolicy is a script so that a cluster's client sends it to the ledger's
	// own node. It reads INFO because hosted servers often forbid CONFIG.
	evictionPolicy = valkey.NewLuaScriptNoSha(`return string.match(redis.call('INFO', 'memory'), 'maxmemory_policy:(%S+)') or 'not reported'`)
)

// The server's error codes that the ledger acts on.
const (
	outOfMemory = "OOM"
	readOnly    = "READONLY"
)

func hasCode(err error, code string) bool {
	e, ok := errors.AsType[*valkey.ValkeyError](err)
	return ok && strings.Contains(e.Error(), code+" ")
}

// A reply is what a step of the script returned.
type reply struct {
	now     int64
	answers []valkey.ValkeyMessage
}

// run runs one step of the script.
func (l *Ledger) run(ctx context.Context, step string, args ...string) (reply, error) {
	seen := l.position.Load()
	values, err := script.Exec(ctx, l.client, keys, append([]string{step, strconv.FormatInt(seen, 10)}, args...)).ToArray()
	if hasCode(err, readOnly) {
		// A new connection to the same address may reach the new primary. The PING
		// fails, and so tells the client that the connection has gone.
		l.client.DoMulti(ctx, l.client.B().Quit().Build(), l.client.B().Ping().Build())
	}
	if err != nil {
		return reply{}, err
	}
	now, nowErr := values[0].ToInt64()
	position, positionErr := values[1].ToInt64()
	lost, lostErr := values[2].ToString()
	for position > seen && !l.position.CompareAndSwap(seen, position) {
		seen = l.position.Load()
	}
	if lost != "" {
		slog.WarnContext(ctx, "dogen: the "+name+" may have lost records, so it refuses retries of earlier calls", "cause", lost)
	}
	return reply{now, values[3:]}, errors.Join(nowErr, positionErr, lostErr)
}

var maxAhead = strconv.FormatInt(ledger.MaxAhead.Microseconds(), 10)

// commit applies a group of writes in one run of the script. Reading INFO and the
// state once for them all is what makes the ledger nearly as quick as plain SETs.
func (l *Ledger) commit(ctx context.Context, take func() []*sqlstore.Write, _ bool) error {
	writes := sqlstore.OnePerRecord(take())
	if len(writes) == 0 {
		return nil
	}
	args := make([]string, 1+2*len(writes))
	args[0] = maxAhead
	for i, w := range writes {
		args[1+i], args[1+len(writes)+i] = string(w.Claim.ID[:]), encodeWrite(w)
	}
	r, err := l.run(ctx, "write", args...)
	if err != nil {
		return err
	}
	for i, w := range writes {
		if err := answer(w, &r.answers[i], r.now); err != nil {
			return err
		}
	}
	return nil
}

// answer puts the script's answer to w into w.
func answer(w *sqlstore.Write, m *valkey.ValkeyMessage, now int64) error {
	if m.IsString() {
		text, _ := m.ToString() // it is a string
		r, err := decodeRecord(text)
		w.Record, _ = w.Claim.Decide(r.Stored, time.UnixMicro(now)) // any takeover was the script's to make
		return err
	}
	applied, err := m.AsBool()
	if w.Matched = applied; applied {
		w.Record = sqlstore.Created(w.Claim)
	} else {
		w.Record = sqlstore.Stale(now)
	}
	return err
}

// collectBytes bounds the outcomes in one batch, since the script reads each record
// that it drops, and the server does nothing else meanwhile.
const collectBytes = 8 << 20

func (l *Ledger) collect(ctx context.Context, chosen bool, kept time.Duration) (more bool, err error) {
	r, err := l.run(ctx, "collect", strconv.Itoa(int(bit(chosen))), strconv.FormatInt(kept.Microseconds(), 10),
		strconv.Itoa(sqlstore.CollectLimit), strconv.Itoa(collectBytes))
	if err != nil {
		return false, err
	}
	return r.answers[0].AsBool()
}
