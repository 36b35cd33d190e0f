// Package bankpb is an ordinary gRPC service, which knows nothing of dogen. To generate
// it again, install protoc, and run "go install tool" in the folder bench.
package bankpb

//go:generate protoc --go_out=paths=source_relative:. --go-grpc_out=paths=source_relative:. bank.proto
