package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// A generation is one way of running a generator, in a module of its own.
type generation struct {
	name              string
	packages, methods int
	first             bool // the output is removed before each run
	command           []string
	dir               string
}

func (r *report) generator() {
	root := must(os.MkdirTemp("", "dogen-bench"))
	defer os.RemoveAll(root)
	run(".", "go", "build", "-o", root, "github.com/dogen/dogen/cmd/dogen", "github.com/matryer/moq")
	dogen := []string{filepath.Join(root, "dogen"), "./p0"}
	moq := []string{filepath.Join(root, "moq"), "-out", "p0/service.moq.go", "p0", "Service"}

	all := []generation{
		{name: "moq, first run", packages: 1, methods: 20, first: true, command: moq},
		{name: "dogen, first run", packages: 1, methods: 20, first: true, command: dogen},
		{name: "moq", packages: 1, methods: 20, command: moq},
		{name: "dogen", packages: 1, methods: 20, command: dogen},
		{name: "dogen", packages: 100, methods: 20, command: []string{dogen[0], "./..."}},
		{name: "dogen", packages: 1, methods: 200, command: dogen},
		{name: "dogen", packages: 1, methods: 2000, command: dogen},
	}
	for i := range all {
		all[i].dir = filepath.Join(root, fmt.Sprint("module", i))
		all[i].writeModule()
		all[i].run() // so that the round that warms up compiles this output, as the next build would
	}
	table("The generator", "", "packages", "methods in each", "ms")
	ms := make([]float64, len(all))
	for i, times := range interleave(all, r.rounds, generation.run) {
		ms[i] = median(times, micros) / 1000
		row(all[i].name, fmt.Sprint(all[i].packages), fmt.Sprint(all[i].methods), fmt.Sprintf("%.0f", ms[i]))
	}
	r.atMost("generator: time over moq's, first run", ms[1]/ms[0], 1.1)
	r.atMost("generator: time over moq's, output present", ms[3]/ms[2], 1.1)
	r.atMost("generator: 100 packages over 1", ms[4]/ms[3], 10)
	r.atMost("generator: 200 methods over 20", ms[5]/ms[3], 10)
	r.atMost("generator: 2,000 methods over 200", ms[6]/ms[5], 10)
}

func (g generation) run() time.Duration {
	outputs := func() []string { return must(filepath.Glob(filepath.Join(g.dir, "p*", "service.*.go"))) }
	if g.first {
		for _, output := range outputs() {
			check(os.Remove(output))
		}
	}
	began := time.Now()
	run(g.dir, g.command...)
	elapsed := time.Since(began)
	check(verify(len(outputs()), g.packages, nil))
	return elapsed
}

func run(dir string, command ...string) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	check(cmd.Run())
}

const moduleFile = `module example.com/generated

go 1.26.0

require github.com/dogen/dogen v0.0.0

replace github.com/dogen/dogen => %q
`

const serviceFile = `package p%d

import (
	"context"
	"time"
)

type Request struct {
	ID   string
	At   time.Time
	Tags []string
}

//do:retry
type Service interface {
%s}
`

func (g generation) writeModule() {
	write := func(name, text string) {
		path := filepath.Join(g.dir, name)
		check(os.MkdirAll(filepath.Dir(path), 0o777))
		check(os.WriteFile(path, []byte(text), 0o666))
		// The go command does not cache what it knows of a file that has just changed.
		check(os.Chtimes(path, time.Time{}, time.Now().Add(-time.Minute)))
	}
	write("go.mod", fmt.Sprintf(moduleFile, must(filepath.Abs(".."))))
	write("go.sum", string(must(os.ReadFile("../go.sum"))))
	var methods strings.Builder
	for i := range g.methods {
		fmt.Fprintf(&methods, "\tMethod%d(ctx context.Context, in Request, limit int) (*Request, error)\n", i)
	}
	for i := range g.packages {
		write(fmt.Sprintf("p%d/service.go", i), fmt.Sprintf(serviceFile, i, &methods))
	}
}
