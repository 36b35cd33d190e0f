// Bench measures dogen beside its peers, and prints the tables of
// docs/performance.md. Run it in this folder:
//
//	go run .
//
// Arguments choose parts: small, order and large, which together are calls; then
// codec, streams, ledgers, memory, overload and generator. The flag -only chooses contestants:
//
//	go run . -only socket,grpc -rounds 3 order
//
// It exits 1 if a target is missed, and 2 on trouble.
package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"
)

// A report is one run's settings, and the targets that it has measured so far.
type report struct {
	rounds  int
	span    time.Duration
	only    string
	targets [][]string
	missed  bool
}

func main() {
	if limit := os.Getenv(overloadEnv); limit != "" {
		serveOverloaded(limit)
		return
	}
	if os.Getenv(streamsEnv) != "" {
		streamsProcess(os.Getenv(streamsEnv))
		return
	}
	var r report
	flag.IntVar(&r.rounds, "rounds", 9, "rounds to take the median of; the small call gets three times as many")
	flag.DurationVar(&r.span, "span", 100*time.Millisecond, "how long one contestant runs in one round")
	flag.StringVar(&r.only, "only", "", "words, with commas between; a contestant runs if its name has one of them")
	flag.Parse()
	parts := map[string]func(){
		"calls": func() { r.calls(small, order, large) },
		"small": func() { r.calls(small) }, "order": func() { r.calls(order) }, "large": func() { r.calls(large) },
		"codec": r.codec, "streams": r.streams, "ledgers": r.ledgers, "memory": r.memory, "overload": r.overload, "generator": r.generator,
	}
	chosen := flag.Args()
	if len(chosen) == 0 {
		chosen = []string{"calls", "codec", "streams", "ledgers", "memory", "overload", "generator"}
	}
	if r.rounds < 1 || r.span <= 0 || slices.ContainsFunc(chosen, func(name string) bool { return parts[name] == nil }) {
		fmt.Fprintf(os.Stderr, "bench: -rounds and -span must be above 0, and the parts are %v\n", slices.Sorted(maps.Keys(parts)))
		os.Exit(2)
	}

	fmt.Printf("Measured with %s on %s/%s, GOMAXPROCS %d.\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0))
	for _, name := range chosen {
		parts[name]()
	}
	if len(r.targets) > 0 {
		table("Targets", "", "measured", "target", "met")
	}
	for _, cells := range r.targets {
		row(cells...)
	}
	if r.missed {
		os.Exit(1)
	}
}

func (r *report) atLeast(what string, got, want float64) {
	r.target(what, got, fmt.Sprint("at least ", want), got >= want)
}

func (r *report) atMost(what string, got, want float64) {
	r.target(what, got, fmt.Sprint("at most ", want), got <= want)
}

func (r *report) target(what string, got float64, want string, met bool) {
	verdict := "yes"
	if !met {
		verdict, r.missed = "**no**", true
	}
	r.targets = append(r.targets, []string{what, fmt.Sprintf("%.2f", got), want, verdict})
}

// table begins a Markdown table whose first column is text and the others numbers.
func table(title string, columns ...string) {
	fmt.Printf("\n### %s\n\n", title)
	row(columns...)
	fmt.Println("|---|" + strings.Repeat("--:|", len(columns)-1))
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

// check ends the run on any error, since a figure that includes failures means nothing.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
