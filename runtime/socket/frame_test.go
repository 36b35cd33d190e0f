package socket

import (
	"bufio"
	"bytes"
	"net/http"
	"reflect"
	"testing"
	"time"

	"github.com/dogen/dogen/runtime/internal/message"
)

// FuzzFrames reads any bytes as a stream of frames. What decodes must survive
// being encoded and decoded again.
func FuzzFrames(f *testing.F) {
	call := appendCall(nil, 1, &message.Attempt{
		Once: true, Target: message.Target{Method: "Add", Object: "ann"}, Key: "k", Chosen: true, NoRetry: true, Chain: "a,b",
		Stamp: time.UnixMicro(1 << 50), Age: time.Second, Deadline: time.Minute,
		Header: http.Header{"A": {"1", "2"}, "B": {""}}, Body: []byte(`{"qty":1}`),
	}, 0)
	f.Add(call)
	f.Add(call[:30])
	f.Add(appendReply(appendPrefix(call, kindPing, 0), 2, &message.Reply{Status: 503, Replayed: true, RetryAfter: time.Second, Body: []byte(`{}`)}))
	f.Add(bytes.Repeat([]byte{1, 0xff}, 20))
	f.Fuzz(func(t *testing.T, stream []byte) {
		for r := bufio.NewReader(bytes.NewReader(stream)); ; {
			p, err := readPrefix(r)
			if err != nil || p.head > maxHead {
				return
			}
			head, body, err := readParts(r, p, 64)
			if err != nil {
				return
			}
			if int64(len(head)) != p.head || int64(len(body)) != min(p.body, 65) {
				t.Fatalf("%+v gave a head of %d bytes and a body of %d", p, len(head), len(body))
			}
			roundTrip(t, head, decodeCall, func(a *message.Attempt) []byte { return appendCall(nil, 0, a, 0) })
			roundTrip(t, head, decodeReply, func(r *message.Reply) []byte { return appendReply(nil, 0, r) })
		}
	})
}

func roundTrip[T any](t *testing.T, head []byte, decode func([]byte, *T) error, encode func(*T) []byte) {
	var first, second T
	if decode(head, &first) != nil {
		return
	}
	if err := decode(encode(&first)[prefixSize:], &second); err != nil || !reflect.DeepEqual(first, second) {
		t.Fatalf("%q decoded as %+v, and then as %+v, %v", head, first, second, err)
	}
}
