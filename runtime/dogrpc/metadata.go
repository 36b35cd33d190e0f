package dogrpc

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/message"
)

// The metadata of a request.
const (
	// mdAttempt is what the client's interceptor sends. It is one entry, since gRPC
	// spends more on each entry than the ledger spends on a call. Its fields are those
	// of the HTTP headers, joined by spaces:
	//
	//	stamp age deadline redo flags chain key
	//
	// The flags are c (chosen), n (no retry) and o (once). Others are ignored.
	mdAttempt = "do-attempt"
	// mdKey is a chosen key, from a client that has no interceptor.
	mdKey = "idempotency-key"
)

// The trailers of a reply.
const (
	// mdProblem marks every failure that the server's interceptor sends. It is the method's
	// full name, a space, and the problem document without its text, which is in the status.
	mdProblem  = "do-problem"
	mdReplayed = "idempotent-replayed"
)

func formatAttempt(a *message.Attempt) string {
	b := make([]byte, 0, 128)
	for _, n := range [...]int64{max(a.Stamp.UnixMicro(), 1), wire.CeilMicros(a.Age), wire.CeilMicros(a.Deadline), int64(a.Redo)} {
		b = append(strconv.AppendInt(b, n, 10), ' ')
	}
	for i, set := range [...]bool{a.Chosen, a.NoRetry, a.Once} {
		if set {
			b = append(b, "cno"[i])
		}
	}
	b = append(append(append(b, ' '), a.Chain...), ' ')
	return string(append(b, wire.FormatKey(a.Key)...))
}

var errAttemptSyntax = errors.New("the " + mdAttempt + " metadata is malformed")

func parseAttempt(a *message.Attempt, text string) (err error) {
	next := func() (field string) {
		field, text, _ = strings.Cut(text, " ")
		return field
	}
	var numbers [4]int64
	for i := range numbers {
		n, err := strconv.ParseUint(next(), 10, 52) // more microseconds than that could overflow a duration
		if err != nil {
			return errAttemptSyntax
		}
		numbers[i] = int64(n)
	}
	a.Stamp, a.Redo = time.UnixMicro(numbers[0]), int(min(numbers[3], wire.MaxRedos+1))
	a.Age, a.Deadline = time.Duration(numbers[1])*time.Microsecond, time.Duration(numbers[2])*time.Microsecond
	flags := next()
	a.Chosen, a.NoRetry, a.Once = strings.Contains(flags, "c"), strings.Contains(flags, "n"), strings.Contains(flags, "o")
	a.Chain = next()
	if a.Key, err = wire.ParseKey(text); err != nil || text == "" {
		return errAttemptSyntax
	}
	return nil
}

// readAttempt fills in a from the metadata of a request.
func readAttempt(ctx context.Context, a *message.Attempt) (err error) {
	if values := metadata.ValueFromIncomingContext(ctx, mdAttempt); len(values) > 0 {
		return parseAttempt(a, last(values))
	}
	a.Key, err = chosenKey(metadata.ValueFromIncomingContext(ctx, mdKey))
	return err
}

// chosenKey returns the key in the values of mdKey, which is empty if there are none.
func chosenKey(values []string) (string, error) {
	switch len(values) {
	case 0:
		return "", nil
	case 1:
		key, err := wire.ParseKey(values[0])
		if err != nil {
			return "", err
		}
		return key, wire.CheckName(mdKey, key)
	}
	return "", errors.New("a call may have only one " + mdKey)
}

// last returns the value that the nearest interceptor added. Any before it were copied
// from another call, by a method that passes on its metadata.
func last(values []string) string { return values[len(values)-1] }

func formatProblem(fullName string, p wire.Problem) string {
	p.Detail, p.Errors = "", nil
	return fullName + " " + string(p.Encode())
}

// problemIn returns the document that marks the failure of a call to a method. The
// trailer may also hold that of another call, from which the method has copied it.
func problemIn(trailer metadata.MD, fullName string) (document string, marked bool) {
	if trailer[mdProblem] == nil {
		return "", false
	}
	return strings.CutPrefix(last(trailer[mdProblem]), "/"+strings.TrimPrefix(fullName, "/")+" ")
}

// incomingHeader returns a request's metadata as do.WithCaller and observers expect it.
func incomingHeader(ctx context.Context) http.Header {
	md, _ := metadata.FromIncomingContext(ctx)
	header := make(http.Header, len(md))
	for name, values := range md {
		header[http.CanonicalHeaderKey(name)] = values
	}
	return header
}

// withHeader adds what do.WithHeaders and observers have set to the outgoing metadata.
func withHeader(ctx context.Context, header http.Header) context.Context {
	if len(header) == 0 {
		return ctx
	}
	md, ok := metadata.FromOutgoingContext(ctx)
	if !ok {
		md = metadata.MD{}
	}
	for name, values := range header {
		md.Set(name, values...)
	}
	return metadata.NewOutgoingContext(ctx, md)
}
