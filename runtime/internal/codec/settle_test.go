package codec_test

import (
	"strings"
	"testing"

	"github.com/dogen/dogen/runtime/internal/codec"
)

func TestASettleIsNeverReadAsThatOfAnotherKey(t *testing.T) {
	const since = `"since":"2026-12-01T09:30:00Z"`
	if ticket, err := codec.DecodeSettle([]byte("\ufeff{\"key\":\"café\",\r\n" + since + "}\r\n")); err != nil || ticket.Key != "café" {
		t.Errorf("got the key %q (error: %v), want café", ticket.Key, err)
	}
	for body, cause := range map[string]string{
		"{\"key\":\"caf\xe9\"," + since + "}":   "UTF-8",
		`{"key":"caf\ud83d",` + since + `}`:     "surrogate",
		`{"key":"a","key":"b",` + since + `}`:   `"key"`,
		`{"key":"a","Key":"b",` + since + `}`:   "two members",
		`{"key":"a",` + since + `} {"key":"b"}`: "end",
	} {
		if ticket, err := codec.DecodeSettle([]byte(body)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gives the key %q and the error %v, want an error that says %s", body, ticket.Key, err, cause)
		}
	}
}
