//go:build !race

// Package fakeclock runs tests on the fake clock of testing/synctest.
package fakeclock

import (
	"testing"
	"testing/synctest"
)

// Test is [synctest.Test], made safe under the race detector.
func Test(t *testing.T, test func(*testing.T)) { synctest.Test(t, test) }
