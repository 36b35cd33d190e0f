package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dogen/dogen/bench/shop"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/socket"
)

// overloadEnv makes this program the overloaded server, and holds its limit. The
// server has a process to itself so that the callers' memory is not counted.
const overloadEnv = "DOGEN_BENCH_IN_FLIGHT"

// stuck is a shop whose Add never returns.
type stuck struct {
	shop.Impl
	entered *atomic.Int64
}

func (s stuck) Add(context.Context, string, int) (int, error) {
	s.entered.Add(1)
	select {}
}

// serveOverloaded prints its URL. Then for each line of input it prints the calls
// that are running, and the most memory that it has had from the system.
func serveOverloaded(limit string) {
	impl := stuck{entered: new(atomic.Int64)}
	url, stop := serveHTTP(socket.NewHandler(shop.NewShopDispatcher(impl, ledger.NewMemory(), do.MaxInFlight(must(strconv.Atoi(limit))))))
	defer stop()
	fmt.Println(url)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		fmt.Println(impl.entered.Load(), stats.Sys)
	}
}

const waves = 10

func (r *report) overload() {
	table("Ten times the in-flight limit", "", "limit", "refused in each wave", "µs for each refusal",
		"server's peak MiB: at the limit", "after 1 wave", fmt.Sprint("after ", waves/2), fmt.Sprint("after ", waves))
	r.flood(nameSocket, overSocket, 10_000)
	r.flood(nameHTTP, overHTTP, 200) // each caller takes a connection, and ports are few
}

// flood fills a server with calls that never end, and then sends waves of nine
// times as many at once.
func (r *report) flood(name string, connect func(string) *do.Transport, limit int) {
	server := exec.Command(must(os.Executable()))
	server.Env, server.Stderr = append(os.Environ(), fmt.Sprint(overloadEnv, "=", limit)), os.Stderr
	ask, answers := must(server.StdinPipe()), bufio.NewReader(must(server.StdoutPipe()))
	check(server.Start())
	defer func() { check(errors.Join(ask.Close(), server.Wait())) }()
	var url string
	must(fmt.Fscanln(answers, &url))
	status := func() (running int, memory float64) {
		must(fmt.Fprintln(ask))
		must(fmt.Fscanln(answers, &running, &memory))
		return running, memory
	}

	transport := connect(url)
	defer transport.Close()
	c := shop.NewShopClient(transport)
	ctx, leave := context.WithTimeout(context.Background(), 5*time.Minute)
	defer leave()
	for range limit {
		go func() { _, _ = c.Add(ctx, sku, qty) }() // ends when the caller leaves
	}
	running, atLimit := status()
	for ; running < limit; running, atLimit = status() {
		check(ctx.Err())
		time.Sleep(10 * time.Millisecond)
	}

	var times []time.Duration
	var peaks []float64
	for range waves {
		var callers sync.WaitGroup
		began := time.Now()
		for range 9 * limit {
			callers.Go(func() {
				if _, err := c.Add(ctx, sku, qty); !errors.Is(err, do.ErrOverloaded) {
					check(fmt.Errorf("a call past the limit was not refused as overloaded: %w", err))
				}
			})
		}
		callers.Wait()
		times = append(times, time.Since(began))
		_, peak := status()
		peaks = append(peaks, peak)
	}
	row(name, fmt.Sprint(limit), fmt.Sprint(9*limit), fmt.Sprintf("%.1f", median(times, micros)/float64(9*limit)),
		mebibytes(atLimit), mebibytes(peaks[0]), mebibytes(peaks[waves/2-1]), mebibytes(peaks[waves-1]))
	if name == nameSocket {
		r.atMost("overload over socket: server's peak memory over that at the limit", peaks[waves-1]/atLimit, 2)
	}
}
