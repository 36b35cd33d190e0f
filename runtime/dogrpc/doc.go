// Package dogrpc makes the unary calls of an existing grpc-go service safe to retry.
// The service's code and its .proto files stay as they are:
//
//	grpc.NewServer(grpc.UnaryInterceptor(dogrpc.UnaryServerInterceptor(store)))
//	grpc.NewClient(target, grpc.WithUnaryInterceptor(dogrpc.UnaryClientInterceptor(dogrpc.Deduplicating())))
//
// The client sends one key with all the attempts of a call. The server runs the method
// once for each key, and answers a replay with the stored reply or status. A method with
// an idempotency_level may run again, and a request_id field (AIP-155) is a key that
// the caller has chosen.
//
// A failed call works with status.Code, and also matches do.ErrNotRun or
// do.ErrOutcomeUnknown, unless the error is the method's own. [Settle] finds out what
// became of a call whose outcome is unknown. Streams are not intercepted.
package dogrpc
