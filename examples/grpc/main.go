// Grpc makes an existing gRPC service safe to retry. The first reply is lost, and the
// deposit is made once.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/dogen/dogen/examples/grpc/bankpb"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dogrpc"
	"github.com/dogen/dogen/runtime/ledger"
)

func main() {
	ctx, store, network := context.Background(), ledger.NewMemory(), new(network)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Panic(err)
	}

	server := grpc.NewServer(grpc.UnaryInterceptor(dogrpc.UnaryServerInterceptor(store)))
	bankpb.RegisterBankServer(server, newBank())
	dogrpc.RegisterSettler(server)

	go func() { _ = server.Serve(listener) }() // a failure shows in the calls
	defer server.Stop()

	retries := dogrpc.UnaryClientInterceptor(dogrpc.Deduplicating(), do.MaxRetries(1))
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithUnaryInterceptor(retries),
		grpc.WithChainUnaryInterceptor(network.intercept),
		grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Panic(err)
	}
	defer conn.Close()
	bank := bankpb.NewBankClient(conn)

	network.repliesToLose = 1
	account, err := bank.Deposit(ctx, &bankpb.DepositRequest{Account: "ann", Cents: 500})
	fmt.Println("after a lost reply:", account.GetCents(), err)

	for range 2 {
		account, err = bank.Deposit(ctx, &bankpb.DepositRequest{Account: "ann", Cents: 100, RequestId: "payslip-7"})
		fmt.Println("with a request_id:", account.GetCents(), err)
	}

	network.repliesToLose = 2
	account, err = deposit(ctx, conn, &bankpb.DepositRequest{Account: "ann", Cents: 20})
	fmt.Println("after settling:", account.GetCents(), err)
}

// deposit does not leave the outcome unknown, if the server can be reached again.
func deposit(ctx context.Context, conn *grpc.ClientConn, request *bankpb.DepositRequest) (*bankpb.Account, error) {
	account, err := bankpb.NewBankClient(conn).Deposit(ctx, request)
	if errors.Is(err, do.ErrOutcomeUnknown) {
		fmt.Println("outcome unknown:", status.Code(err))
		account = new(bankpb.Account)
		err = dogrpc.Settle(ctx, conn, bankpb.Bank_Deposit_FullMethodName, do.TicketOf(err), account)
	}
	return account, err
}
