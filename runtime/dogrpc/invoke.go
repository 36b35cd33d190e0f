package dogrpc

import (
	"context"
	"errors"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// invoke hands one attempt to the rest of the chain. It reports unsent only with proof
// that gRPC has finished the attempt without opening a stream.
func (c *call) invoke(ctx context.Context) (unsent bool, err error) {
	c.peer, c.trailer = peer.Peer{}, nil
	if endsChain(c.invoker) {
		err = c.invoker(ctx, c.fullName, c.request, c.reply, c.conn, c.opts...)
		return c.peer.Addr == nil, err
	}
	a, reply := new(attempt), emptyLike(c.reply)
	if err = c.invoker(ctx, c.fullName, c.request, reply, c.conn, a.options(c.opts)...); err == nil {
		moveReply(c.reply, reply)
	}
	switch end := a.end.Load(); {
	case end == nil:
		return couldNotConnect(c.conn, err), err
	case !passesOn(err, *end):
		return false, err
	case a.peer.Addr == nil:
		return true, err
	}
	a.deliver(c.opts)
	return false, err
}

// endsChain reports whether an invoker is gRPC's own, which returns only once the attempt
// has finished. Not recognizing it is safe.
func endsChain(invoker grpc.UnaryInvoker) bool {
	return runtime.FuncForPC(reflect.ValueOf(invoker).Pointer()).Name() == "google.golang.org/grpc.invoke"
}

// An attempt holds what gRPC writes, if another interceptor comes between. That one may
// return at a timeout of its own and leave gRPC at work, so attempts share nothing.
type attempt struct {
	end             atomic.Pointer[error] // what gRPC finished with, once it has
	peer            peer.Peer
	header, trailer metadata.MD
	optsSpace       [8]grpc.CallOption
}

// options returns a call's options, with a in the place of all that they point to.
func (a *attempt) options(opts []grpc.CallOption) []grpc.CallOption {
	own := a.optsSpace[:0]
	for _, opt := range opts {
		switch opt.(type) {
		case grpc.PeerCallOption:
			opt = grpc.Peer(&a.peer)
		case grpc.HeaderCallOption:
			opt = grpc.Header(&a.header)
		case grpc.TrailerCallOption:
			opt = grpc.Trailer(&a.trailer)
		}
		own = append(own, opt)
	}
	return append(own, grpc.OnFinish(func(err error) { a.end.Store(&err) }))
}

// deliver fills in what a call's options point to.
func (a *attempt) deliver(opts []grpc.CallOption) {
	for _, opt := range opts {
		switch opt := opt.(type) {
		case grpc.PeerCallOption:
			*opt.PeerAddr = a.peer
		case grpc.HeaderCallOption:
			*opt.HeaderAddr = a.header
		case grpc.TrailerCallOption:
			*opt.TrailerAddr = a.trailer
		}
	}
}

// passesOn reports whether err is, or wraps, the very error that gRPC finished with. That
// shows that gRPC has returned. OnFinish alone does not: grpc-go 1.67 calls it before it
// writes the peer and the trailer.
func passesOn(err, end error) bool {
	if err == nil || end == nil {
		return err == nil && end == nil
	}
	got, _ := errors.AsType[statusError](err)
	want, ok := errors.AsType[statusError](end)
	return ok && got == want // errors.Is would accept any status with the same content
}

// couldNotConnect reports whether err is gRPC's own word that it found no connection, for
// an attempt without OnFinish. grpc-go 1.67 does not call that if the balancer fails an
// attempt, but does for any status that a server sent.
func couldNotConnect(conn *grpc.ClientConn, err error) bool {
	own, ok := errors.AsType[statusError](err)
	if !ok || own.GRPCStatus().Code() != codes.Unavailable || conn == nil || conn.GetState() == connectivity.Ready {
		return false
	}
	return strings.HasPrefix(strings.TrimPrefix(own.GRPCStatus().Message(), "last connection error: "), "connection error: desc = ")
}

// emptyLike returns a new reply of the same type, or reply itself if it is not protobuf.
func emptyLike(reply any) any {
	m, err := asMessage(reply)
	if err != nil || !m.ProtoReflect().IsValid() {
		return reply
	}
	empty := m.ProtoReflect().New().Interface()
	if _, ok := reply.(proto.Message); !ok {
		return protoadapt.MessageV1Of(empty)
	}
	return empty
}

// moveReply gives a reply the fields of what emptyLike made for it, without copying them.
func moveReply(reply, filled any) {
	m, err := asMessage(reply)
	if err != nil || !m.ProtoReflect().IsValid() {
		return
	}
	source, _ := asMessage(filled) // it has the type of reply
	proto.Reset(m)
	to, from := m.ProtoReflect(), source.ProtoReflect()
	from.Range(func(f protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		to.Set(f, v)
		return true
	})
	if unknown := from.GetUnknown(); len(unknown) > 0 {
		to.SetUnknown(unknown)
	}
}
