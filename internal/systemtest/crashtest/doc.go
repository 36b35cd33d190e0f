// Package crashtest kills, pauses and restarts real server processes and their
// database under load, and then checks what ran against what callers were told.
// It is all tests, for Linux; docs/proof.md has the commands.
package crashtest
