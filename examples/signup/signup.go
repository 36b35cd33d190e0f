package main

import (
	"context"
	"time"

	"github.com/dogen/dogen/runtime/flow"
)

//go:generate go tool dogen

// Users keeps the accounts.
//
//do:name signup.Users
//do:retry
type Users interface {
	// Register makes an account. Its row and the call's record commit together.
	//
	//do:transactional
	Register(ctx context.Context, address string) (user int64, err error)

	// AssignGuide sets who shows the user around. Setting it twice does no harm.
	//
	//do:retryable
	AssignGuide(ctx context.Context, user int64, guide string) error
}

// Mailer sends email.
//
//do:name signup.Mailer
//do:retry
type Mailer interface {
	// Send sends each id once, however often it is asked to.
	//
	//do:key email.ID
	Send(ctx context.Context, email Email) error
}

// An Email is a message with an identity of its own.
type Email struct {
	ID, To, Text string
}

type onboarding struct {
	users  Users
	mailer Mailer
}

// SignUp registers a user and welcomes them.
//
//do:orchestrator
func (o onboarding) SignUp(ctx context.Context, address string) (int64, error) {
	user, err := o.users.Register(ctx, address)
	if err != nil {
		return 0, err
	}
	text := "Welcome! We will be in touch on the next working day."
	if inBusinessHours(flow.Now(ctx)) {
		if err := o.users.AssignGuide(ctx, user, "support"); err != nil {
			return 0, err
		}
		text = "Welcome! We will be in touch within the hour."
	}
	return user, o.mailer.Send(ctx, Email{ID: flow.NewID(ctx), To: address, Text: text})
}

func inBusinessHours(t time.Time) bool {
	return t.Weekday() != time.Saturday && t.Weekday() != time.Sunday && t.Hour() >= 9 && t.Hour() < 17
}
