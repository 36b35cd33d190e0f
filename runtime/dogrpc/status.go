package dogrpc

import (
	"encoding/json"
	"errors"
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/dogen/dogen/internal/shared/wire"
)

// problemCodes gives the gRPC code of each problem that is not the method's own status.
// Only what the client's interceptor retries is Unavailable.
var problemCodes = map[string]codes.Code{
	wire.BadRequest:      codes.InvalidArgument,
	wire.Unauthenticated: codes.Unauthenticated,
	wire.Forbidden:       codes.PermissionDenied,
	wire.Unimplemented:   codes.Unimplemented,
	wire.Replayed:        codes.AlreadyExists,
	wire.InProgress:      codes.Aborted,
	wire.Stale:           codes.Unavailable,
	wire.KeyReused:       codes.InvalidArgument,
	wire.Overloaded:      codes.ResourceExhausted,
	wire.Unavailable:     codes.Unavailable,
	wire.Panic:           codes.Internal,
	wire.Fenced:          codes.FailedPrecondition,
	wire.NotRun:          codes.FailedPrecondition,
}

// statusName is the name under which a problem document holds a method's own status,
// as a declared error whose fields are the status in base64.
const statusName = "google.rpc.Status"

// addStatus puts a method's own status into p. A code that speaks of the request, and
// not of the server's trouble, makes it a declared error.
func addStatus(p *wire.Problem, s *status.Status) {
	encoded, err := proto.Marshal(s.Proto())
	if err != nil { // its message is not UTF-8, and gRPC drops the details then too
		encoded, _ = proto.Marshal(status.New(s.Code(), string([]rune(s.Message()))).Proto())
	}
	fields, _ := json.Marshal(encoded) // bytes always encode
	p.Detail, p.Errors = "", []wire.Declared{{Name: statusName, Fields: fields}}
	switch s.Code() {
	case codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.PermissionDenied,
		codes.FailedPrecondition, codes.OutOfRange, codes.Unauthenticated:
		p.Status = http.StatusBadRequest
	}
}

// statusOf returns the status that is sent for a problem.
func statusOf(p *wire.Problem) *status.Status {
	if len(p.Errors) > 0 && p.Errors[0].Name == statusName {
		var encoded []byte
		own := status.New(codes.Unknown, "").Proto()
		if json.Unmarshal(p.Errors[0].Fields, &encoded) == nil && proto.Unmarshal(encoded, own) == nil && own.GetCode() != 0 {
			return status.FromProto(own)
		}
	}
	code, ok := problemCodes[p.Code]
	if !ok {
		code = codes.Unknown
	}
	return status.New(code, p.Detail)
}

// A statusError is an error that has a gRPC status.
type statusError interface {
	error
	GRPCStatus() *status.Status
}

// statusOfError returns the status that gRPC sends for a method's error. With hide, it
// leaves out all text but that of a status which the method made.
func statusOfError(err error, hide bool, hidden string) *status.Status {
	s, ok := status.FromError(err)
	if !ok {
		s = status.FromContextError(err)
	}
	if s.Code() == codes.OK { // an error must not pass for success
		s, ok = status.New(codes.Unknown, err.Error()), false
	}
	if !hide {
		return s
	}
	own, _ := errors.AsType[statusError](err)
	if _, passedOn := own.(*callError); ok && !passedOn {
		return own.GRPCStatus()
	}
	return status.New(s.Code(), hidden)
}

// A callError is the failure of a call, as package do and package status each see it.
type callError struct {
	error
	status *status.Status
}

func (e *callError) Unwrap() error              { return e.error }
func (e *callError) GRPCStatus() *status.Status { return e.status }
