package stub_test

import (
	"context"
	"fmt"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/stub"
)

// This is what a generated file does, for a service with one method.
func Example() {
	type args struct {
		Name string `json:"name"`
	}
	service := stub.Service{Name: "hello.Greeter", Methods: []stub.Method{
		{Name: "Greet", MaxRetries: 4, Timeout: 10 * time.Second, Backoff: 500 * time.Millisecond, MaxBackoff: 2 * time.Second},
	}}
	handlers := []stub.Handler[string]{
		stub.Handle("Greet", func(_ context.Context, greeting string, a *args) (stub.Results, error) {
			return stub.Results{new(greeting + a.Name)}, nil
		}),
	}
	d := stub.NewDispatcher(service, handlers, "hello, ", ledger.NewMemory(), nil)

	var result string
	err := stub.NewClient(do.InProcess(d), service, nil).Call(context.Background(), "Greet", &args{Name: "world"}, &result)
	fmt.Println(result, err)
	// Output: hello, world <nil>
}
