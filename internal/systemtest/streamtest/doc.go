// Package streamtest tests uploads and result streams over every transport, through
// proxies, and with curl.
package streamtest
