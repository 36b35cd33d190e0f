package wire

// GRPCPrefix comes before the name of a gRPC service in records and tickets. No
// interface can have such a name, so the two never share a record.
//
// The stored outcome of a gRPC call is its reply in protobuf, with the status 200, or
// else a problem document.
const GRPCPrefix = "grpc/"
