package greeter

import (
	"context"
	"time"
)

//do:orchestrator
func Greet(ctx context.Context, name string) (string, error) {
	if isMorning() {
		return "Good morning, " + name, nil
	}
	return "Hello, " + name, nil
}

func isMorning() bool { return time.Now().Hour() < 12 }
