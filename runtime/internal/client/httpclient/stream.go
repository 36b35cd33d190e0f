package httpclient

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/client"
	"github.com/dogen/dogen/runtime/internal/httpwire"
	"github.com/dogen/dogen/runtime/internal/message"
)

// StreamsOver returns a sender of streams whose requests go to rt, and to no network.
func StreamsOver(rt http.RoundTripper) client.StreamSender {
	s := new(sender)
	s.roundTrip, s.peer = rt.RoundTrip, newPeer(rt, &s.base)
	return s
}

// newUploader returns a sender with a pool of its own, whose connections have a buffer that
// other calls would not use. net/http then writes each 32 KiB with one system call, not three.
func newUploader(base *url.URL) *sender {
	pool := newPool()
	pool.WriteBufferSize = 33 << 10
	return &sender{base: *base, pool: pool, roundTrip: pool.RoundTrip, peer: newPeer(pool, base)}
}

func (s *sender) SendStream(ctx context.Context, a message.Attempt, upload io.ReadCloser, wantStream bool) (message.Reply, io.ReadCloser, error) {
	if upload != nil && s.uploads != nil {
		return s.uploads.SendStream(ctx, a, upload, wantStream)
	}
	a.Method += wire.StreamSuffix
	request := s.newRequest(&a)
	if upload != nil {
		request.Header.Set("Content-Type", wire.TypeStream)
		request.Body, request.ContentLength = upload, -1
	}
	if wantStream {
		request.Header.Set("Accept", wire.TypeStream)
		request.Header.Set("Accept-Encoding", "identity") // a compressing proxy would hold items back
	}
	var trip trip
	response, err := s.exchange(ctx, &request, &trip)
	if err != nil {
		return message.Reply{}, nil, err
	}
	if response.StatusCode == http.StatusOK && response.Header[wire.HeaderMarker] != nil {
		switch contentType := httpwire.First(response.Header, "Content-Type"); {
		case wantStream && httpwire.IsType(contentType, wire.TypeStream):
			return message.Reply{Status: http.StatusOK}, response.Body, nil
		case wantStream || !httpwire.IsJSON(contentType):
			response.Body.Close()
			return message.Reply{}, nil, &client.UnreadableError{Err: fmt.Errorf("its type is %.100q; the server's method has other streams", contentType)}
		}
	}
	reply, err := readReply(response, a.MaxReplyBytes, &trip)
	return reply, nil, err
}
