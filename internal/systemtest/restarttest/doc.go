// Package restarttest checks that no call fails while replicas restart behind HAProxy,
// or while nginx replaces its HTTP/2 connections.
package restarttest
