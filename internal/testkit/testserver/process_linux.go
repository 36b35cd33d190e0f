package testserver

import (
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
)

// command returns a command that gets SIGQUIT, on which PostgreSQL and nginx
// both exit, if the test dies without cleaning up.
func command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	return cmd
}

// killedWithTest is for a [command] that ignores SIGQUIT, as HAProxy does.
func killedWithTest(cmd *exec.Cmd) *exec.Cmd {
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	return cmd
}

// dropRoot gives cmd and its directory to nobody if the test runs as root,
// which PostgreSQL refuses to be.
func dropRoot(cmd *exec.Cmd) error {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, err := strconv.Atoi(nobody.Uid)
	if err != nil {
		return err
	}
	gid, err := strconv.Atoi(nobody.Gid)
	if err != nil {
		return err
	}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return os.Chown(cmd.Dir, uid, gid)
}
