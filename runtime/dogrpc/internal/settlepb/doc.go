// Package settlepb is the gRPC service that settles calls. To generate it again,
// install protoc, and run "go install tool" in the folder bench.
package settlepb

//go:generate protoc --go_out=paths=source_relative:. --go-grpc_out=paths=source_relative:. dogen_settle.proto
