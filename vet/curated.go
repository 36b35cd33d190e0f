package vet

import (
	"go/types"
	"path"
	"strings"
)

// An effectKind is something that a function does, and that its callers answer for.
type effectKind int

const (
	// The ways for an orchestrator to differ from its last execution.
	readsClock effectKind = iota
	waits
	random
	readsEnvironment
	usesNetwork
	usesFiles
	mapOrder
	startsGoroutine
	selects
	usesChannel
	assignsCaptured
	sharesState
	keepsState
	managesRuns

	// What matters to a transactional method.
	writesDatabase
	writesHandle // through an interface, which may hold a pool or a transaction
	usesTransaction
)

var effectText = [...]struct{ does, instead string }{
	readsClock:       {"reads the clock", "use flow.Now"},
	waits:            {"waits on a timer", "use flow.Sleep"},
	random:           {"draws a random value", "use flow.NewID, or draw it inside flow.Step"},
	readsEnvironment: {"reads the environment", "pass the value as input, or read it inside flow.Step"},
	usesNetwork:      {"does network or database I/O", "call a stub, or do it inside flow.Step"},
	usesFiles:        {"does file or process I/O", "do it inside flow.Step"},
	mapOrder:         {"depends on the order of a map", "range over slices.Sorted(maps.Keys(m))"},
	startsGoroutine:  {"starts a goroutine", "use flow.All"},
	selects:          {"depends on which case is ready", "use flow.All or flow.Sleep"},
	usesChannel:      {"uses a channel", "use flow.All, which returns its branches' results"},
	assignsCaptured:  {"sets a variable inside a step, which a replay skips", "return the value from the step"},
	sharesState:      {"shares state between branches, which run in any order", "return the value from the branch"},
	keepsState:       {"uses state that outlives the run", "keep it in a local variable, or use it inside flow.Step"},
	managesRuns:      {"manages a run, which its history does not record", "do it inside flow.Step"},
}

// A rule gives an effect to the names that match one of its patterns. A method
// is written Type/Method, so * matches no method.
type rule struct {
	kind     effectKind
	patterns string
}

// harmless ends the search through a package's rules.
const harmless effectKind = -1

// curated says what the standard library and a few well-known modules do, by
// import path without a major version. The first rule that matches counts, and
// a name that matches none is harmless. Reading their code instead would find
// the clock in every logger and a map in every encoder.
var curated = map[string][]rule{
	"time": {
		{readsClock, "Now Since Until"},
		{waits, "Sleep After AfterFunc Tick NewTimer NewTicker"},
		{readsEnvironment, "Local Time/Local"},
	},
	"math/rand":    {{harmless, "New*"}, {random, "*"}}, // a generator with a seed repeats itself
	"crypto/rand":  {{random, "*"}},
	"hash/maphash": {{random, "MakeSeed"}},

	"os": {
		{harmless, "Is* Err* Std* Expand NewSyscallError SameFile Interrupt Kill File/Name"},
		{readsEnvironment, "Get* LookupEnv Environ ExpandEnv Setenv Unsetenv Clearenv Args Hostname Executable User* TempDir"},
		{usesFiles, "* File/* Root/* Process/*"},
	},
	"os/user":       {{readsEnvironment, "Current Lookup*"}},
	"os/exec":       {{usesFiles, "LookPath Cmd/Run Cmd/Start Cmd/Wait Cmd/*Output"}},
	"os/signal":     {{readsEnvironment, "Notify*"}},
	"syscall":       {{readsEnvironment, "Get* Environ"}, {usesFiles, "Open Read Write Stat Exec Kill"}},
	"runtime":       {{readsEnvironment, "NumCPU NumGoroutine GOMAXPROCS ReadMemStats"}},
	"io/ioutil":     {{usesFiles, "ReadFile WriteFile ReadDir Temp*"}},
	"path/filepath": {{usesFiles, "Walk* Glob EvalSymlinks"}, {readsEnvironment, "Abs"}},
	"fmt":           {{usesFiles, "Scan*"}},
	"text/template": {{usesFiles, "ParseFiles ParseGlob Template/ParseFiles Template/ParseGlob"}},
	"html/template": {{usesFiles, "ParseFiles ParseGlob Template/ParseFiles Template/ParseGlob"}},

	"net":          {{usesNetwork, "Dial* Listen* Lookup* Resolve* Interface* Dialer/Dial* Resolver/* Listen*/* *Listener/* *[cC]onn/Read* *[cC]onn/Write*"}},
	"net/http":     {{usesNetwork, "Get Head Post PostForm Listen* Serve* Client/Do Client/Get Client/Head Client/Post* */RoundTrip Server/*"}},
	"net/smtp":     {{usesNetwork, "SendMail Dial Client/*"}},
	"net/rpc":      {{usesNetwork, "Dial* Client/*"}},
	"crypto/tls":   {{usesNetwork, "Dial* Listen Dialer/* Conn/*"}},
	"database/sql": {{usesNetwork, "DB/* Tx/* Conn/* Stmt/*"}},

	"maps":    {{mapOrder, "Keys Values All"}},
	"reflect": {{mapOrder, "Value/MapKeys Value/MapRange"}},
	"sync":    {{mapOrder, "Map/Range"}, {startsGoroutine, "WaitGroup/Go"}},

	"golang.org/x/exp/maps":      {{mapOrder, "Keys Values"}},
	"golang.org/x/sync/errgroup": {{startsGoroutine, "Group/Go Group/TryGo"}},
	"github.com/samber/lo":       {{mapOrder, "Keys Values Entries ToPairs MapToSlice"}},
	"github.com/google/uuid":     {{random, "New NewString NewRandom NewUUID NewV[67] NewDCE*"}},
	"github.com/gofrs/uuid":      {{random, "NewV[1467]* */NewV[1467]*"}},
	"google.golang.org/grpc":     {{usesNetwork, "Dial* ClientConn*/Invoke ClientConn*/NewStream"}},
	retryGoPath:                  {{waits, "Do* Retrier*/Do"}},
	goRetryPath:                  {{waits, "Do* Constant Exponential Fibonacci"}},
	backoffPath:                  {{waits, "Retry RetryNotify* RetryWithData NewTicker*"}},
}

// curatedEffect returns the effect of a listed function, method or variable.
func curatedEffect(obj types.Object) (effectKind, bool) {
	if flowFuncOf(obj).stepOnly {
		return managesRuns, true
	}
	pkg, name := nameOf(obj)
	if owner := ownerOf(obj); owner != nil {
		name = owner.Name() + "/" + name
	}
	for _, r := range curated[pkg] {
		for pattern := range strings.FieldsSeq(r.patterns) {
			if matched, _ := path.Match(pattern, name); matched { // the patterns are well formed
				return r.kind, r.kind != harmless
			}
		}
	}
	return harmless, false
}
