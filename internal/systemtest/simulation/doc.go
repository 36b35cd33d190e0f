// Package simulation runs the real stub, dispatcher and memory ledger through
// seeded faults on a fake clock, and judges them by a log of runs that is kept
// outside the ledger. It is all tests; docs/proof.md has the commands.
package simulation
