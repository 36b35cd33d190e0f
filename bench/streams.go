package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/dogen/dogen/bench/shop"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

const (
	streamSize = 1 << 30

	// streamsEnv makes the process the server, or else the caller of the server at that URL.
	streamsEnv = "DOGEN_BENCH_STREAMS"
)

// source gives size bytes. Like a file, it fills the buffer that it is given.
func source(size int64) io.Reader { return io.LimitReader(zeros{}, size) }

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// sink counts bytes, with the buffer that io.Copy uses for a file.
func sink(r io.Reader) (int64, error) { return io.Copy(struct{ io.Writer }{io.Discard}, r) }

type files struct{}

func (files) Upload(_ context.Context, body io.Reader) (int64, error) { return sink(body) }

func (files) Download(_ context.Context, size int64) (io.ReadCloser, error) {
	return io.NopCloser(source(size)), nil
}

// streams runs each side in a new process, so that its memory is its own.
func (r *report) streams() {
	self := must(os.Executable())
	server := exec.Command(self)
	server.Env, server.Stderr = append(os.Environ(), streamsEnv+"=serve"), os.Stderr
	stop, out := must(server.StdinPipe()), bufio.NewReader(must(server.StdoutPipe()))
	check(server.Start())
	caller := exec.Command(self)
	caller.Env, caller.Stderr = append(os.Environ(), streamsEnv+"="+strings.TrimSpace(must(out.ReadString('\n')))), os.Stderr
	var rates [4]float64
	var callerPeak, serverPeak float64
	must(fmt.Sscan(string(must(caller.Output())), &rates[0], &rates[1], &rates[2], &rates[3], &callerPeak))
	check(stop.Close())
	must(fmt.Fscan(out, &serverPeak))
	check(server.Wait())

	table("A stream of 1 GiB", "", "dogen: MiB/s", "net/http: MiB/s", "× net/http")
	for i, direction := range []string{"up", "down"} {
		own, bare := rates[2*i], rates[2*i+1]
		row(direction, fmt.Sprintf("%.0f", own), fmt.Sprintf("%.0f", bare), fmt.Sprintf("%.2f", own/bare))
		r.atLeast("a stream "+direction+": rate over net/http's", own/bare, 0.8)
	}
	fmt.Printf("\nThe caller took %s MiB from the system, and the server %s.\n", mebibytes(callerPeak), mebibytes(serverPeak))
	r.atMost("a stream: MiB on the larger side", max(callerPeak, serverPeak)/(1<<20), 100)
}

func streamsProcess(role string) {
	if role == "serve" {
		serveStreams()
	} else {
		callStreams(role)
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	fmt.Println(stats.Sys) // which never falls
}

func serveStreams() {
	mux, d := http.NewServeMux(), shop.NewFilesDispatcher(files{}, ledger.NewMemory())
	mux.Handle(d.Path(), d)
	mux.HandleFunc("/up", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, must(sink(r.Body))) })
	mux.HandleFunc("/down", func(w http.ResponseWriter, _ *http.Request) { must(io.Copy(w, source(streamSize))) })
	server := httptest.NewServer(mux)
	defer server.Close()
	fmt.Println(server.URL)
	must(sink(os.Stdin))
}

func callStreams(url string) {
	ctx, c := context.Background(), shop.NewFilesClient(do.HTTP(url))
	transfers := []func() int64{
		func() int64 { return must(c.Upload(ctx, source(streamSize))) },
		func() int64 {
			response := must(http.Post(url+"/up", "application/octet-stream", source(streamSize))) //nolint:bodyclose // it is, below
			defer response.Body.Close()
			return must(strconv.ParseInt(string(must(io.ReadAll(response.Body))), 10, 64))
		},
		func() int64 {
			body := must(c.Download(ctx, streamSize))
			defer body.Close()
			return must(sink(body))
		},
		func() int64 {
			response := must(http.Get(url + "/down")) //nolint:bodyclose // it is, below
			defer response.Body.Close()
			return must(sink(response.Body))
		},
	}
	for _, rates := range interleave(transfers, 3, func(transfer func() int64) float64 {
		began := time.Now()
		if n := transfer(); n != streamSize {
			panic(fmt.Sprint(n, " bytes arrived"))
		}
		return streamSize / (1 << 20) / time.Since(began).Seconds()
	}) {
		fmt.Print(median(rates, func(rate float64) float64 { return rate }), " ")
	}
}
