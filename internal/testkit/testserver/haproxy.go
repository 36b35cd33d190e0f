package testserver

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const haproxyConfig = `
global
	maxconn 2000
	nbthread 1
	stats socket ipv4@%s
defaults
	timeout connect 10s
	timeout client 2m
	timeout server 2m
listen replicas
%s
`

// HAProxy is a running load balancer.
type HAProxy struct {
	// Addr is where it listens.
	Addr  string
	stats string
}

// StartHAProxy runs HAProxy until the test ends. config is the inside of one listen
// section, with {{listen}} for HAProxy's own address:
//
//	bind {{listen}}
//	server a 127.0.0.1:20001 check
func StartHAProxy(t testing.TB, config string) *HAProxy {
	t.Helper()
	program := Program(t, "haproxy", "/usr/sbin")
	h := &HAProxy{Addr: FreeAddr(t), stats: FreeAddr(t)}
	path := filepath.Join(t.TempDir(), "haproxy.cfg")
	text := fmt.Sprintf(haproxyConfig, h.stats, strings.ReplaceAll(config, "{{listen}}", h.Addr))
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	p, err := launch(killedWithTest(command(program, "-db", "-f", path)), func() error {
		_, err := h.Status("")
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.stop(syscall.SIGTERM) })
	return h
}

// Status returns HAProxy's view of the named server, such as "UP" or "DOWN".
func (h *HAProxy) Status(server string) (string, error) {
	conn, err := net.Dial("tcp", h.stats)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, "show stat\n"); err != nil {
		return "", err
	}
	table, err := io.ReadAll(conn)
	for row := range strings.Lines(string(table)) {
		const name, status = 1, 17 // columns
		if cells := strings.Split(row, ","); len(cells) > status && cells[name] == server {
			return cells[status], nil
		}
	}
	return "", err
}
