package testserver

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// A FloatingAddr is an address that can be moved from one server to another, as a
// name in DNS can. Connections stay with the server that they first reached.
type FloatingAddr struct {
	listener net.Listener
	target   atomic.Pointer[string]
}

// Float returns an address that leads to target until the test ends.
func Float(t testing.TB, target string) *FloatingAddr {
	t.Helper()
	listener, err := net.Listen("tcp", FreeAddr(t))
	if err != nil {
		t.Fatal(err)
	}
	f := &FloatingAddr{listener: listener}
	f.MoveTo(target)
	var relays sync.WaitGroup
	var open sync.Map
	accepting := make(chan struct{})
	go func() {
		defer close(accepting)
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			open.Store(client, nil)
			relays.Go(func() {
				relay(client, *f.target.Load())
				open.Delete(client)
			})
		}
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		<-accepting
		for client := range open.Range {
			_ = client.(net.Conn).Close()
		}
		relays.Wait()
	})
	return f
}

// Addr returns the address, such as "127.0.0.1:21345".
func (f *FloatingAddr) Addr() string { return f.listener.Addr().String() }

// MoveTo sends new connections to target.
func (f *FloatingAddr) MoveTo(target string) { f.target.Store(&target) }

// relay copies both ways until either side ends.
func relay(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	var up sync.WaitGroup
	up.Go(func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	})
	_, _ = io.Copy(client, server)
	_ = client.Close()
	up.Wait()
}
