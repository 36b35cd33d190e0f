package testserver

import (
	"sync"
	"testing"
)

type removable interface{ remove() }

var shared struct {
	sync.Mutex
	servers []removable
}

// share returns this test binary's one server of a type, which the first use starts.
func share[S removable](start func() S) S {
	shared.Lock()
	defer shared.Unlock()
	for _, server := range shared.servers {
		if s, ok := server.(S); ok {
			return s
		}
	}
	s := start()
	shared.servers = append(shared.servers, s)
	return s
}

// Run wraps a package's tests so that the shared servers are removed after them:
//
//	func TestMain(m *testing.M) { goleak.VerifyTestMain(testserver.Run(m)) }
func Run(m *testing.M) interface{ Run() int } { return runner{m} }

type runner struct{ m *testing.M }

func (r runner) Run() int {
	code := r.m.Run()
	for _, server := range shared.servers {
		server.remove()
	}
	return code
}
