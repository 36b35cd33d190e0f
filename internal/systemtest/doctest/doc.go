// Package doctest checks every Go block and every relative link of the manual.
// It is all tests.
package doctest
