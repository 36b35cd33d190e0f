// Package shoppb is the shop in protobuf, for grpc-go and connect-go. To generate
// it again, install protoc and run "go install tool" first.
package shoppb

//go:generate protoc --go_out=paths=source_relative:. --go-grpc_out=paths=source_relative:. --connect-go_out=paths=source_relative,simple:. shop.proto
