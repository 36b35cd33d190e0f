package wire

import (
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"
)

// Ledgers hold these bytes, so a change here breaks stored data. The values were
// worked out from the comments that describe each format, not by this code.
func TestStoredFormatsNeverChange(t *testing.T) {
	outcome := Outcome{Status: 201, Header: http.Header{"A": {"b"}}, Body: []byte("hi")}
	for got, want := range map[string]string{
		fmt.Sprintf("%x", RecordID("ann", "cart.Cart", "", "Add", "k")): "661eca26182ee0f3b9b8fc3887ccf86b",
		string(outcome.Encode()): "\x01\x00\xc9\x00\x00\x00\x0e" + `{"A":["Yg=="]}hi`,
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	stored := outcome.Encode()
	if got, err := DecodeOutcome(stored); err != nil || !reflect.DeepEqual(got, outcome) {
		t.Errorf("got %v, %v", got, err)
	}
	for cut := range len(stored) - len(outcome.Body) {
		if _, err := DecodeOutcome(stored[:cut]); err == nil {
			t.Errorf("an outcome cut to %d bytes was read", cut)
		}
	}
}

func FuzzKey(f *testing.F) {
	for _, key := range []string{"a", `"a\"`, `%"é"`, "\r\n", `"a";x=1`} {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, key string) {
		_, _ = ParseKey(key) // must not panic
		header := FormatKey(key)
		if got, err := ParseKey(header); got != key || err != nil || strings.ContainsFunc(header, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Errorf("%q went as %q, and arrived as %q, %v", key, header, got, err)
		}
	})
}
