package simulation

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/dogen/dogen/runtime/ledger"
)

const (
	callsPerWorld = 500
	storm         = 10 * time.Minute // calls begin within this, and then faults stop
	lease         = 3 * time.Second
)

// A storage is how a world keeps its ledger.
type storage string

const (
	strict  storage = "strict store"            // three replicas share it; it outlives them, and drops nothing early
	memory  storage = "memory"                  // one server, which loses it at each restart
	cramped storage = "memory that drops early" // as memory, with room for few records
)

// A world is all that one seed decides.
//
// Its pauses are random to the nanosecond, so things happen at distinct instants
// of the fake clock, and so in one order. The world's own code holds mu, except
// while it sleeps or is inside dogen.
type world struct {
	mu            sync.Mutex
	pending       sync.WaitGroup
	seed          uint64
	rand          *rand.Rand
	odds          map[fault]float64
	faultsStopped bool

	storage                  storage
	keepsRandom, keepsChosen time.Duration
	shared                   *store     // with strict
	cluster                  *cluster   // with synchronous and lagging
	servers                  []*process // the latest in each place
	links                    []*link
	deploy                   *deploy // nil unless two versions run side by side
	recovery                 *link   // nil unless callers settle; its clock is right

	keys  []*key
	calls int
	runs  int
	began time.Time
	trace []event
	seen  map[string]int
	found []violation
}

// An event is a line of the trace. Few are read, so it is formatted only then.
type event struct {
	at     time.Duration
	key    *key // nil for what befalls a server
	format string
	args   []any
}

func (e event) String() string {
	return fmt.Sprintf("%16.9f ", e.at.Seconds()) + fmt.Sprintf(e.format, e.args...)
}

// simulate plays and judges the world of a seed. It must be in a synctest bubble.
func simulate(seed uint64) *world {
	w := &world{seed: seed, rand: rand.New(rand.NewPCG(seed, 0)), seen: map[string]int{}, began: time.Now()}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.build()
	for w.calls < callsPerWorld {
		w.planKey()
	}
	for place := range w.servers {
		w.after(w.shortDelay(), func() { w.injectFaults(place) })
	}
	w.sleep(storm)
	w.faultsStopped = true
	if w.awaitCalls() {
		w.callAfterFaults()
	}
	for _, p := range w.servers {
		p.end()
	}
	w.unlocked(w.pending.Wait)
	w.judge()
	return w
}

func (w *world) build() {
	w.drawOdds()
	w.storage = pick(w, strict, strict, memory, cramped)
	w.startCluster()
	w.keepsRandom = pick(w, 5*time.Second, time.Minute, 5*time.Minute)
	w.keepsChosen = pick(w, 20*time.Second, 24*time.Hour)
	if w.storage == cramped {
		w.keepsChosen = time.Minute // or they would fill it for good
	}
	w.seen[string(w.storage)]++
	w.note(nil, "%s; random keys are kept %v, chosen keys %v", w.storage, w.keepsRandom, w.keepsChosen)
	w.startDeploy()
	w.startSettling()
	places := 1
	if w.storage == strict {
		w.shared, places = w.newStore(), 3
	} else if w.cluster != nil {
		places = 3
	}
	for place := range places {
		w.servers = append(w.servers, w.start(place))
	}
	for range 4 {
		w.links = append(w.links, w.newLink())
	}
}

// A store is a ledger and when it was made.
type store struct {
	*ledger.Memory
	born time.Time
}

func (w *world) newStore() *store {
	opts := []ledger.MemoryOption{ledger.Retention(w.keepsRandom, w.keepsChosen)}
	if w.storage == cramped {
		opts = append(opts, ledger.MaxBytes(pick(w, 1000, 3000, 6000)))
	}
	s := &store{born: time.Now()}
	w.unlocked(func() { s.Memory = ledger.NewMemory(opts...) })
	return s
}

// awaitCalls waits for every call and stray request, and reports whether they ended.
func (w *world) awaitCalls() bool {
	// A call may have eleven attempts, each of them slow both ways.
	w.sleep(30 * longest)
	for _, k := range w.keys {
		for _, c := range k.calls {
			if c.ended.IsZero() {
				w.violate(k, neverEnded, "%v", c)
			}
		}
	}
	if len(w.found) > 0 {
		for _, p := range w.servers {
			p.end() // lets them return
		}
	}
	return len(w.found) == 0
}

func (w *world) note(k *key, format string, args ...any) {
	w.trace = append(w.trace, event{time.Since(w.began), k, format, args})
}

func (w *world) unlocked(f func()) {
	w.mu.Unlock()
	defer w.mu.Lock()
	f()
}

func (w *world) sleep(d time.Duration) { w.unlocked(func() { time.Sleep(d) }) }

// after does f in a goroutine of its own, once d has passed.
func (w *world) after(d time.Duration, f func()) {
	w.pending.Go(func() {
		time.Sleep(d)
		w.mu.Lock()
		defer w.mu.Unlock()
		f()
	})
}

// longest is more than the default retention of random keys, and than the most
// that a stamp may be ahead.
const longest = 8 * time.Minute

func (w *world) upTo(d time.Duration) time.Duration {
	return time.Microsecond + time.Duration(w.rand.Int64N(int64(d)))
}

// shortDelay returns the time that a healthy link, store or method takes.
func (w *world) shortDelay() time.Duration { return w.upTo(20 * time.Millisecond) }

// long returns a delay of which each order of magnitude is as likely as the next.
func (w *world) long() time.Duration {
	const shortest = 50 * time.Millisecond
	return time.Duration(float64(shortest) * math.Pow(float64(longest/shortest), w.rand.Float64()))
}

func pick[T any](w *world, choices ...T) T { return choices[w.rand.IntN(len(choices))] }
