// Package testserver starts throwaway servers for tests, from the installed
// programs, on loopback. A test whose program is missing is skipped, or fails
// if CI=true.
package testserver

import (
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// Program returns the path of an installed program. It looks in PATH, and then
// in the directories that match the glob patterns, the last match first.
func Program(t testing.TB, name string, dirPatterns ...string) string {
	t.Helper()
	candidates := []string{name}
	for _, pattern := range dirPatterns {
		matches, err := filepath.Glob(filepath.Join(pattern, name))
		if err != nil {
			t.Fatalf("looking for %s in %s: %v", name, pattern, err)
		}
		slices.Reverse(matches)
		candidates = append(candidates, matches...)
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is not installed, and CI=true requires it", name)
	}
	t.Skipf("%s is not installed", name)
	return ""
}

// FreeAddr returns a loopback address, such as "127.0.0.1:21345", on which
// nothing listens. Until the test ends, no other test in any process is given
// the same one, so a server can be restarted on it.
func FreeAddr(t testing.TB) string {
	t.Helper()
	addr, release := reserveAddr(t)
	t.Cleanup(release)
	return addr
}

// The kernel gives outgoing connections ports from 32768 up, so one of them
// could take such a port while its server is down.
const firstPort, lastPort = 20000, 32767

// reserveAddr holds the UDP port of the same number, which is a lock that all
// processes see and that ends with its holder.
func reserveAddr(t testing.TB) (addr string, release func()) {
	t.Helper()
	var err error
	for range 100 {
		port := &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: firstPort + rand.IntN(lastPort-firstPort+1)}
		var lock *net.UDPConn
		if lock, err = net.ListenUDP("udp", port); err != nil {
			continue
		}
		if err = probe(port.String()); err == nil {
			return port.String(), func() { _ = lock.Close() }
		}
		_ = lock.Close()
	}
	t.Fatalf("no free port: %v", err)
	return "", nil
}

func probe(addr string) error {
	l, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	return l.Close()
}
