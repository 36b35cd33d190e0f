package main

import (
	"context"
	"fmt"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
)

// work is the process that runs the orchestrator. It is the same the second time:
// Launch continues the run, and Start joins it.
func work(ctx context.Context, path, url string) error {
	transport := do.HTTP(url)
	defer transport.Close()
	o := onboarding{users: NewUsersClient(transport), mailer: NewMailerClient(transport)}

	engine, err := flow.OpenSQLite(ctx, path)
	if err != nil {
		return err
	}
	defer engine.Close()
	signUp := flow.Register(engine, "signup", o.SignUp)
	if err := engine.Launch(); err != nil {
		return err
	}

	if err := signUp.Start(ctx, "signup-ada", "ada@example.com"); err != nil {
		return err
	}
	user, err := signUp.Await(ctx, "signup-ada")
	if err != nil {
		return err
	}
	fmt.Println("the run finished: user", user)

	history, err := engine.History(ctx, "signup-ada")
	for _, entry := range history {
		fmt.Printf("  %s  %-24s  %-12s  key %s\n", entry.Step, entry.Name, entry.Result, entry.Key)
	}
	return err
}
