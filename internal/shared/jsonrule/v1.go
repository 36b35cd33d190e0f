//go:build !goexperiment.jsonv2

package jsonrule

// V2 reports whether encoding/json is built on encoding/json/v2, as it is from
// Go 1.27. That adds methods, and options for tags.
const V2 = false
