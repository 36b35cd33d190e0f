package testserver

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"
)

// patience bounds a server's start and stop, on a machine that may be loaded.
const patience = time.Minute

// A process is a running server.
type process struct {
	cmd *exec.Cmd
	// exited is closed once the server and all its children have gone: they
	// share the pipe that output is read from.
	exited chan struct{}
	output lockedBuffer
}

// launch starts cmd and waits until ready succeeds.
func launch(cmd *exec.Cmd, ready func() error) (*process, error) {
	p := &process{cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	started := make(chan error)
	go func() {
		defer close(p.exited)
		// Linux signals the child when the thread that started it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // a server that was signalled has no status worth reading
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	deadline := time.After(patience)
	for {
		err := ready()
		if err == nil {
			return p, nil
		}
		select {
		case <-p.exited:
			return nil, fmt.Errorf("%s exited:\n%s", cmd.Path, &p.output)
		case <-deadline:
			p.stop(os.Kill)
			return nil, fmt.Errorf("%s is not ready: %w\n%s", cmd.Path, err, &p.output)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// stop signals the server and waits until it has gone.
func (p *process) stop(sig os.Signal) {
	if p.cmd.Process.Signal(sig) == nil {
		select {
		case <-p.exited:
			return
		case <-time.After(patience):
		}
	}
	_ = p.cmd.Process.Kill() // fails only if it has gone already
	<-p.exited
}

type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}
