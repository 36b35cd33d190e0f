// Package replicatest puts two dispatchers on one SQLite or PostgreSQL store,
// and checks that between them a call runs once. It is all tests. The cases that
// need a process to die or pause are in crashtest.
package replicatest
