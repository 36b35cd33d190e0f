// Package deploytest sends the attempts of one call to different versions of a
// service that share a ledger, as happens during a deploy. It is all tests.
package deploytest
