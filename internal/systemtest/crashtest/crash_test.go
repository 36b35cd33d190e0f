//go:build linux

package crashtest

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/testserver"
)

var (
	callCount = flag.Int("calls", 1200, "how many calls to make on each store")
	killCount = flag.Int("kills", 8, "how many times to SIGKILL a server on each store")
)

// nginx by default passes a POST on only if it has not sent it. Under /repeating/
// it sends it again, which the ledger must withstand too.
const nginxConfig = `
upstream replicas { %s keepalive 64; }
server {
	listen {{listen}};
	proxy_http_version 1.1;
	proxy_set_header Connection "";
	location / { proxy_pass http://replicas; }
	location /repeating/ {
		proxy_pass http://replicas/;
		proxy_read_timeout 1s;
		proxy_next_upstream error timeout non_idempotent;
	}
}`

func TestThreeReplicasOnPostgres(t *testing.T) { threeReplicas(t, testserver.StartPostgres(t)) }
func TestThreeReplicasOnMySQL(t *testing.T)    { threeReplicas(t, testserver.StartMySQL(t)) }

// The server saves a snapshot each second, so a kill loses its latest records.
func TestThreeReplicasOnValkey(t *testing.T) {
	threeReplicas(t, testserver.StartValkey(t, "--save", "1", "1"))
}

type storeServer interface {
	NewDatabase(testing.TB) string
	Start() error
	Stop()
	Kill()
}

func threeReplicas(t *testing.T, server storeServer) {
	r := newRig(t, server.NewDatabase(t), 3)
	url := r.startNginx()
	r.addRoute(url, false)
	// The promise does not cover a repeated POST whose record is lost: the stub takes the
	// refusal of the copy for proof that the call has not run.
	if _, forgets := server.(*testserver.Valkey); !forgets {
		r.addRoute(url+"/repeating", true)
	}

	var faults []func()
	for i := range max(*killCount/10, 2) {
		stop, how := server.Kill, "SIGKILL of the store"
		if i%2 == 1 {
			stop, how = server.Stop, "clean restart of the store"
		}
		faults = append(faults, func() {
			stop()
			check(t, server.Start())
			r.seen[how]++
		})
	}
	for range max(*killCount/10, 1) {
		faults = append(faults, func() {
			r.anyReplica().pause()
			r.seen["SIGSTOP of a server"]++
		})
	}
	r.run(faults)
}

func TestOneProcessOnSQLite(t *testing.T) {
	r := newRig(t, filepath.Join(t.TempDir(), "ledger.db"), 1)
	r.addRoute("http://"+r.replicas[0].addr, false)
	r.run(nil)
}

// A rig is servers on one store, and the load on them.
type rig struct {
	t        *testing.T
	source   string
	effects  string
	replicas []*replica
	load     *load
	seen     map[string]int
	lossy    bool // the store may lose its last commits
}

func newRig(t *testing.T, source string, replicas int) *rig {
	r := &rig{t: t, source: source, effects: filepath.Join(t.TempDir(), "effects"), load: newLoad(*callCount), seen: map[string]int{}}
	check(t, os.WriteFile(r.effects, nil, 0o600))
	s, err := open(t.Context(), source)
	check(t, err)
	defer s.Close()
	if db := s.DB(); db == nil {
		r.load.kinds = []kind{unmarked, stored}
	} else {
		for _, statement := range schema {
			_, err := db.Exec(statement)
			check(t, err)
		}
		for _, name := range counters {
			_, err := db.Exec(`INSERT INTO counters VALUES ('` + name + `', 0)`)
			check(t, err)
		}
	}
	for range replicas {
		r.replicas = append(r.replicas, startReplica(t, source, r.effects))
	}
	return r
}

// startNginx returns the URL of a proxy in front of the replicas.
func (r *rig) startNginx() string {
	var upstreams string
	for _, replica := range r.replicas {
		upstreams += "server " + replica.addr + " max_fails=0; "
	}
	return testserver.StartNginx(r.t, fmt.Sprintf(nginxConfig, upstreams))
}

func (r *rig) addRoute(url string, repeats bool) {
	closeRoute := r.load.addRoute(url, repeats)
	r.t.Cleanup(func() { check(r.t, closeRoute()) })
}

func (r *rig) anyReplica() *replica { return r.replicas[rand.IntN(len(r.replicas))] }

// run spreads the kills and the other faults over the calls, and then judges.
func (r *rig) run(faults []func()) {
	for range *killCount {
		faults = append(faults, func() {
			victim := r.anyReplica()
			victim.kill()
			victim.start()
			r.seen["SIGKILL of a server"]++
		})
	}
	rand.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	r.drive(faults)
	r.judge()
}

// drive gives each fault an equal share of the calls, and brings it on when half
// of them are over, so that it always finds calls in flight.
func (r *rig) drive(faults []func()) {
	l := r.load
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	l.start(ctx)
	defer func() {
		if close(l.allowed); r.t.Failed() {
			cancel()
		}
		l.callers.Wait()
	}()
	allowed := 0
	for i, fault := range faults {
		from := allowed
		for ; allowed < len(l.calls)*(i+1)/len(faults); allowed++ {
			l.allowed <- struct{}{}
		}
		for l.finished.Load() < int64(from+allowed)/2 {
			time.Sleep(time.Millisecond)
		}
		fault()
	}
}
