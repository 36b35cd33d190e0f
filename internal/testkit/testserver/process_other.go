//go:build !linux

package testserver

import "os/exec"

func command(path string, args ...string) *exec.Cmd { return exec.Command(path, args...) }

// dropRoot does nothing: only Linux containers run tests as root.
func dropRoot(*exec.Cmd) error { return nil }

func killedWithTest(cmd *exec.Cmd) *exec.Cmd { return cmd }
