package testserver

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// nginxConfig keeps every file that nginx writes inside its prefix.
const nginxConfig = `
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events { worker_connections 4096; }
http {
	access_log off;
	client_body_temp_path body;
	proxy_temp_path proxy;
	fastcgi_temp_path fastcgi;
	uwsgi_temp_path uwsgi;
	scgi_temp_path scgi;
%s
}
`

// StartNginx runs nginx until the test ends, and returns its base URL. config
// is the inside of the http block, with {{listen}} for nginx's own address:
//
//	upstream replicas { server 127.0.0.1:20001; server 127.0.0.1:20002; }
//	server { listen {{listen}}; location / { proxy_pass http://replicas; } }
func StartNginx(t testing.TB, config string) string {
	t.Helper()
	program := Program(t, "nginx", "/usr/sbin")
	dir, addr := t.TempDir(), FreeAddr(t)
	path := filepath.Join(dir, "nginx.conf")
	text := fmt.Sprintf(nginxConfig, strings.ReplaceAll(config, "{{listen}}", addr))
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	p, err := launch(command(program, "-p", dir, "-c", path, "-e", "stderr"), func() error {
		// nginx writes this once it listens.
		_, err := os.Stat(filepath.Join(dir, "nginx.pid"))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.stop(syscall.SIGTERM) })
	return "http://" + addr
}
