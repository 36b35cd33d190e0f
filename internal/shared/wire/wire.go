// Package wire names what stubs and servers exchange: headers, keys, problem
// documents and stored outcomes. Old stubs and old ledgers rely on all of it, so
// it only ever grows. Package codec reads and writes the bodies.
package wire

import "strconv"

// ResultName returns the name of a result on the wire, counting from 0.
func ResultName(i int) string {
	if i == 0 {
		return "result"
	}
	return "result" + strconv.Itoa(i+1)
}
