package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	if isWorker() {
		main()
		return
	}
	goleak.VerifyTestMain(m)
}

func TestDemo(t *testing.T) {
	var out strings.Builder
	if err := demo(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	want := regexp.MustCompile(`^email to ada@example.com: Welcome! .*
killed the worker .*
the run finished: user 1
  1  signup.Users.Register +{"result":1} +key \w{32}
(  2  signup.Users.AssignGuide .*
)?  \d  signup.Mailer.Send +{} +key [-\w]{36}
users: 1, emails: 1
$`)
	if !want.MatchString(out.String()) {
		t.Errorf("the demo printed:\n%s", &out)
	}
}

// calls stands in for both services.
type calls []string

func (c *calls) Register(context.Context, string) (int64, error) { return 1, c.add("register") }

func (c *calls) AssignGuide(context.Context, int64, string) error { return c.add("guide") }

func (c *calls) Send(context.Context, Email) error { return c.add("email") }

func (c *calls) add(call string) error {
	*c = append(*c, call)
	return nil
}

// An orchestrator is a plain function, so its logic is tested without an engine.
func TestBusinessHours(t *testing.T) {
	for at, want := range map[string]string{
		"2030-01-07 08:59:59": "[register email]",
		"2030-01-07 09:00:00": "[register guide email]",
		"2030-01-07 17:00:00": "[register email]",
		"2030-01-12 12:00:00": "[register email]", // a Saturday
	} {
		synctest.Test(t, func(t *testing.T) {
			now, err := time.Parse(time.DateTime, at)
			if err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Until(now))
			var c calls
			if _, err := (onboarding{&c, &c}).SignUp(t.Context(), "ada@example.com"); err != nil || fmt.Sprint(c) != want {
				t.Errorf("at %s: got %v, %v; want %s", at, c, err, want)
			}
		})
	}
}
