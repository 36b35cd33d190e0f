package main

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A network loses replies when it is told to.
type network struct{ repliesToLose int }

func (n *network) intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	err := invoke(ctx, method, request, reply, conn, opts...)
	if err == nil && n.repliesToLose > 0 {
		n.repliesToLose--
		return status.Error(codes.Unavailable, "connection reset")
	}
	return err
}
