package compat

import (
	"bytes"
	"encoding/json"
	"flag"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/internal/testkit/checkout"
	"github.com/dogen/dogen/internal/testkit/fakeclock"
)

var (
	record = flag.Bool("record", false, "add what is new to the files in testdata")
	force  = flag.Bool("force", false, "with -record, also drop and change what is recorded, which breaks users")
)

const wireFile = "testdata/wire.json"

// A recording is what crossed the wire in a scene, and what the caller made of it.
type recording struct {
	Exchanges []exchange `json:"exchanges"`
	Outcomes  []string   `json:"outcomes"`
}

type exchange struct {
	Request message `json:"request"`
	Reply   message `json:"reply"`
}

// TestWire holds each side to the recording on its own, so that a change which
// is made to both does not pass.
func TestWire(t *testing.T) {
	if *record {
		recordWire(t)
	}
	recordings := readWire(t)
	if got, want := slices.Sorted(maps.Keys(scenes)), slices.Sorted(maps.Keys(recordings)); !slices.Equal(got, want) {
		t.Fatalf("the scenes are %q, and the recordings %q; run the test with -record to add one", got, want)
	}
	for name, s := range scenes {
		for generation, c := range generations {
			t.Run(name+"/"+generation+"/dispatcher", func(t *testing.T) {
				fakeclock.Test(t, func(t *testing.T) { checkDispatcher(t, s.server(t, c), recordings[name]) })
			})
			t.Run(name+"/"+generation+"/stub", func(t *testing.T) {
				fakeclock.Test(t, func(t *testing.T) { checkStub(t, s, c, recordings[name]) })
			})
		}
	}
}

func checkDispatcher(t *testing.T, server func(message) message, r recording) {
	for _, e := range r.Exchanges {
		got, want := server(e.Request), e.Reply
		checkHead(t, got, want)
		if want.Header[wire.HeaderCode] == "" {
			checkBody(t, got, want)
			continue
		}
		// A problem may gain members, and dogen may reword its own details.
		var members, recorded map[string]any
		must(t, json.Unmarshal(got.Body, &members))
		must(t, json.Unmarshal(want.Body, &recorded))
		if recorded["code"] != wire.MethodError && members["detail"] != nil {
			delete(recorded, "detail")
		}
		for _, name := range append(slices.Collect(maps.Keys(recorded)), "released", "doubt", "retry", "errors") {
			if !reflect.DeepEqual(members[name], recorded[name]) {
				t.Errorf("%s differs:\ngot  %s\nwant %s", name, got.Body, want.Body)
			}
		}
	}
}

func checkStub(t *testing.T, s scene, c code, r recording) {
	awaitMinute()
	left := r.Exchanges
	outcomes := s.play(t, c, func(request message) (reply message) {
		if len(left) == 0 {
			t.Fatalf("one request more than was recorded: %s", request.Line)
		}
		checkHead(t, request, left[0].Request)
		checkBody(t, request, left[0].Request)
		reply, left = left[0].Reply, left[1:]
		return reply
	})
	if len(left) > 0 || !slices.Equal(outcomes, r.Outcomes) {
		t.Errorf("with %d requests unsent, got %q, want %q", len(left), outcomes, r.Outcomes)
	}
}

// checkHead lets a message gain a header, unless that is one which old peers read.
func checkHead(t *testing.T, got, want message) {
	t.Helper()
	if got.Line != want.Line {
		t.Errorf("got %s, want %s", got.Line, want.Line)
	}
	for _, name := range slices.AppendSeq(slices.Clone(firstHeaders), maps.Keys(want.Header)) {
		if name == wire.HeaderChain && chainLink.MatchString(got.Header[name]) && chainLink.MatchString(want.Header[name]) {
			continue
		}
		if got.Header[name] != want.Header[name] {
			t.Errorf("%s: %s is %q, want %q", want.Line, name, got.Header[name], want.Header[name])
		}
	}
}

// chainLink is the form of an object in Do-Chain. Its value differs for each server.
var chainLink = regexp.MustCompile(`^[0-9a-f]{16}$`)

var firstHeaders = strings.Fields(`Idempotency-Key Idempotent-Replayed Retry-After Do-Age Do-Chain Do-Chosen
	Do-Code Do-Deadline Do-Handler Do-No-Retry Do-Object Do-Stamp Do-Version`)

func checkBody(t *testing.T, got, want message) {
	t.Helper()
	if !bytes.Equal(got.Body, want.Body) {
		t.Errorf("%s:\ngot  %s\nwant %s", want.Line, got.Body, want.Body)
	}
}

func TestEveryCodeAndHeaderIsRecorded(t *testing.T) {
	seen := map[string]bool{}
	for _, r := range readWire(t) {
		for _, e := range r.Exchanges {
			seen[e.Reply.Header[wire.HeaderCode]] = true
			for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(e.Request.Header)), maps.Keys(e.Reply.Header)) {
				seen[name] = true
			}
		}
	}
	names := slices.AppendSeq(slices.Clone(firstHeaders), maps.Keys(wire.Statuses))
	for _, m := range regexp.MustCompile(`Header\w+ += "(.*?)"`).FindAllStringSubmatch(checkout.Read(t, "internal/shared/wire/header.go"), -1) {
		names = append(names, m[1])
	}
	for _, name := range names {
		if !seen[name] {
			t.Errorf("no scene has %s; add one", name)
		}
	}
}

func readWire(t *testing.T) (recordings map[string]recording) {
	text, err := os.ReadFile(wireFile)
	must(t, err)
	var compact bytes.Buffer // which gives each body back its own bytes
	must(t, json.Compact(&compact, text))
	must(t, json.Unmarshal(compact.Bytes(), &recordings))
	return recordings
}

// recordWire records the scenes that have no recording yet.
func recordWire(t *testing.T) {
	recordings := map[string]recording{}
	if !*force {
		recordings = readWire(t)
	}
	for name, s := range scenes {
		if _, done := recordings[name]; done {
			continue
		}
		fakeclock.Test(t, func(t *testing.T) {
			var r recording
			server := s.server(t, generations["today"])
			outcomes := s.play(t, generations["today"], func(request message) message {
				r.Exchanges = append(r.Exchanges, exchange{request, server(request)})
				return r.Exchanges[len(r.Exchanges)-1].Reply
			})
			r.Outcomes = outcomes
			recordings[name] = r
		})
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "\t")
	must(t, encoder.Encode(recordings))
	must(t, os.WriteFile(wireFile, text.Bytes(), 0o666))
}
