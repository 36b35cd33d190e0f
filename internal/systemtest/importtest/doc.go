// Package importtest tests that the packages of this module import each other in
// one direction, and that users' programs link no more than they need.
package importtest
