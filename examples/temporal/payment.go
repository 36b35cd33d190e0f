// Package temporal calls a dogen stub from a Temporal activity.
//
// Temporal runs an activity again whenever it did not hear of its success, so a
// call in it may be made twice. Under a key that names the activity, the second
// call gets the first one's outcome.
package temporal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/dogen/dogen/runtime/do"
)

//go:generate go tool dogen

// ErrDeclined is the bank's last word on a charge.
var ErrDeclined = errors.New("declined")

// Bank moves money. Its dispatcher needs a durable ledger: each of Temporal's
// retries is a new call, which a ledger that had lost the key would run.
//
// Temporal does the retrying, so the stub does none.
//
//do:name payment.Bank
//do:retry maxRetries=0 replay=result
type Bank interface {
	Charge(ctx context.Context, account string, cents int64) (receipt string, err error)
}

// An Order is what there is to pay.
type Order struct {
	Account string
	Cents   int64
}

// Pay is the workflow.
func Pay(ctx workflow.Context, order Order) (receipt string, err error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: time.Minute,
		// The retries must end while the ledger still has the key: 24 hours by default.
		ScheduleToCloseTimeout: 12 * time.Hour,
	})
	err = workflow.ExecuteActivity(ctx, (*Activities).Charge, order).Get(ctx, &receipt)
	return receipt, err
}

// Activities is what a worker registers.
type Activities struct {
	Bank Bank
	// File keeps a receipt. It comes after the charge, and may fail.
	File func(ctx context.Context, receipt string) error
}

// Charge takes the money and files the receipt.
func (a *Activities) Charge(ctx context.Context, order Order) (string, error) {
	receipt, err := a.Bank.Charge(do.WithKey(ctx, activityKey(ctx)), order.Account, order.Cents)
	if errors.Is(err, ErrDeclined) {
		return "", temporal.NewNonRetryableApplicationError(err.Error(), "declined", nil)
	}
	if err != nil {
		return "", err
	}
	return receipt, a.File(ctx, receipt)
}

// activityKey is the same on every attempt of an activity. It has the run's id
// and not the workflow's, which a later workflow may use again.
func activityKey(ctx context.Context) string {
	info := activity.GetInfo(ctx)
	return fmt.Sprintf("%s/%s/%s", info.Namespace, info.WorkflowExecution.RunID, info.ActivityID)
}
