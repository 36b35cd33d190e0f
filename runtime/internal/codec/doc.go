// Package codec turns a method's arguments and results into JSON and back. It
// refuses a value that JSON would alter, and computes the fingerprint by which a
// ledger tells whether a key has come with the same arguments as before.
package codec
