package orchestrators

import (
	"context"
	crand "crypto/rand"
	"database/sql"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"example.com/bank"
	"example.com/util"
	"github.com/google/uuid"
	"github.com/dogen/dogen/runtime/flow"
)

var b bank.Bank

//do:orchestrator
func direct(ctx context.Context, db *sql.DB, file *os.File, conn net.Conn, ch chan int) {
	t := time.Now()             // want `^orchestrator direct reads the clock \(time.Now\); use flow.Now$`
	time.Since(t)               // want `reads the clock`
	time.Sleep(time.Second)     // want `waits on a timer \(time.Sleep\); use flow.Sleep`
	<-time.After(time.Second)   // want `waits on a timer`
	rand.IntN(6)                // want `draws a random value \(rand.IntN\); use flow.NewID`
	_ = crand.Reader            // want `random`
	uuid.New()                  // want `random`
	os.Getenv("REGION")         // want `reads the environment`
	t.Local()                   // want `reads the environment`
	http.Get("")                // want `network`
	new(http.Client).Do(nil)    // want `\(http.Client.Do\)`
	conn.Write(nil)             // want `network`
	db.QueryContext(ctx, "")    // want `database`
	os.ReadFile("")             // want `file`
	file.Write(nil)             // want `file`
	exec.Command("").Run()      // want `process`
	go func() {}()              // want `starts a goroutine \(go\); use flow.All`
	new(sync.WaitGroup).Go(nil) // want `starts a goroutine`
	ch <- 1                     // want `uses a channel \(a send\)`
	<-ch                        // want `uses a channel \(a receive\)`
	for range ch {              // want `uses a channel`
	}
	select { // want `which case is ready \(select\)`
	case <-ch:
	case ch <- 1:
	}
	flow.All(ctx, func(context.Context) (time.Time, error) {
		return time.Now(), nil // want `reads the clock`
	})
}

//do:orchestrator
func directTwin(ctx context.Context, seed uint64, err error) {
	t := flow.Now(ctx)
	flow.Sleep(ctx, t.Add(2*time.Hour).Truncate(time.Hour).Sub(t)+time.Duration(seed)*time.Second)
	zone, _ := time.LoadLocation("Europe/Oslo")
	t.In(zone).Format(time.RFC3339)
	time.Unix(0, 0)
	rand.New(rand.NewPCG(seed, seed)).IntN(6)
	id, _ := uuid.Parse(flow.NewID(ctx))
	uuid.NewSHA1(id, nil)
	_ = fmt.Sprintf("%v", map[string]int{})
	slog.Info("logging twice does no harm")
	fmt.Fprintln(os.Stderr, os.IsNotExist(err), os.ErrNotExist, filepath.Join("a", "b"))
	os.Stdout.WriteString(http.StatusText(http.StatusOK) + net.JoinHostPort("", ""))
	_, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	defer util.Measure()()
}

func notAnOrchestrator() time.Time { return time.Now() }

var clock = time.Now

func even(n int) bool { return n == 0 || odd(n-1) }
func odd(n int) bool  { return n != 0 && even(n-1) || os.Getenv("ODD") != "" }

//do:orchestrator
func helpers(ctx context.Context, t time.Time) {
	util.IsOpen()       // want `^orchestrator helpers reads the clock \(util.IsOpen -> deep.Hour -> time.Now\); use flow.Now$`
	util.Clock().Age(t) // want `\(deep.Clock.Age -> time.Since\)`
	util.Now()          // want `\(util.Now -> time.Now\)`
	clock()             // want `\(orchestrators.clock -> time.Now\)`
	even(2)             // want `\(orchestrators.even -> orchestrators.odd -> os.Getenv\)`
	token := func() string {
		return util.Token() // want `\(util.Token -> rand.Text\)`
	}
	token()
	util.Timed(func() error { return os.Remove("") }) // want `file`
	flow.Step(ctx, util.Token(), read)                // want `random`
	flow.Step(ctx, "read", reader(util.Token()))      // want `random`

	util.IsOpenAt(flow.Now(ctx))
}

func read(context.Context) ([]byte, error) { return os.ReadFile("") }

func reader(name string) func(context.Context) ([]byte, error) {
	return func(context.Context) ([]byte, error) { return os.ReadFile(name) }
}

func stamp(ctx context.Context) (time.Time, error) {
	return flow.Step(ctx, "stamp", func(context.Context) (time.Time, error) { return time.Now(), nil })
}

//do:orchestrator
func insideSteps(ctx context.Context) {
	flow.Step(ctx, "literal", func(ctx context.Context) (bool, error) {
		go time.Sleep(time.Second)
		return util.IsOpen(), b.Charge(ctx, 1)
	})
	flow.Step(ctx, "named", read)
	flow.Step[[]byte](ctx, "made", reader("name"))
	local := func(context.Context) (string, error) { return util.Token(), nil }
	flow.Step(ctx, "variable", local)
	util.Local(ctx, func() error { return os.Remove("") })
	stamp(ctx)
}

//do:orchestrator
func steps(ctx context.Context, books bank.Books) {
	b.Charge(ctx, 1)       // want `^orchestrator steps calls bank.Bank.Charge, which is neither retryable nor replay=result`
	util.Charge(ctx, b, 1) // want `\(through util.Charge\), which is neither`
	flow.All(ctx, func(ctx context.Context) (string, error) {
		return b.List(ctx, "") // want `neither`
	})

	b.Balance(ctx, "ann")
	b.Refund(ctx, 1)
	b.Pay(ctx, bank.Order{ID: flow.NewID(ctx)})
	books.Post(ctx, "")
}
