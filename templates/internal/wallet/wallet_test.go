package wallet

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dotest"
	"github.com/dogen/dogen/runtime/ledger"
)

// connect returns a stub for account, and the link between the two.
func connect(account *Account) (Wallet, *dotest.Link) {
	link := dotest.NewLink(func() *do.Dispatcher {
		return NewWalletDispatcher(account, ledger.NewMemory())
	})
	return NewWalletClient(link.Transport()), link
}

func TestDepositRunsOnceWhenItsReplyIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // backoff takes no time in here
		client, link := connect(&Account{})

		link.Inject(dotest.LoseReply)
		balance, err := client.Deposit(t.Context(), 500)
		if err != nil || balance != 500 || link.Sends() != 2 {
			t.Errorf("got %d, %v after %d attempts; want 500 after 2", balance, err, link.Sends())
		}
	})
}

func TestWithdrawSaysThatItMayHaveRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, link := connect(&Account{balance: 500})

		link.Inject(dotest.LoseReply)
		if _, err := client.Withdraw(t.Context(), 200); !errors.Is(err, do.ErrOutcomeUnknown) {
			t.Errorf("got %v, want an unknown outcome", err)
		}
		if balance, err := client.Balance(t.Context()); err != nil || balance != 300 {
			t.Errorf("got %d, %v; want 300, from one withdrawal", balance, err)
		}
	})
}

func TestErrorsKeepTheirIdentity(t *testing.T) {
	client, _ := connect(&Account{})
	if _, err := client.Withdraw(t.Context(), 1); !errors.Is(err, ErrInsufficientFunds) {
		t.Errorf("got %v, want %v", err, ErrInsufficientFunds)
	}
}
