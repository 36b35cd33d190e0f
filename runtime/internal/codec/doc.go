// Package codec turns a method's arguments and results into JSON and back. It
// refuses a value that JSON would alter, and computes the fingerprint by which a
// ledger tells whether a key has come with the same arguments as before.
//
// Each type gets a [plan] the first time that it is met. The encoder follows the
// plan to check and write a value in one pass. The decoder follows it to check
// the text, fill the value and compute the fingerprint, also in one pass.
//
// Plans cover what messages are made of: structs, pointers, slices, arrays, maps,
// strings, numbers, bytes, times and any. Whatever is unusual, in a type or in a
// text, goes to encoding/json (see handoff.go), whose rules change with Go.
package codec
