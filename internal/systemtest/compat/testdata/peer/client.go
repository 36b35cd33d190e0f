package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/socket"
)

// serveCall makes the call that the form describes. It answers with the result,
// or with the name of the error.
func serveCall(w http.ResponseWriter, r *http.Request) {
	result, err := call(r.Context(), r.FormValue("transport"), r.FormValue("host"), r.FormValue("method"), r.FormValue("key"), r.FormValue("input"))
	switch {
	case errors.Is(err, ErrDeclined):
		result = "ErrDeclined"
	case errors.Is(err, do.ErrReplayed):
		result = "ErrReplayed"
	case errors.Is(err, do.ErrKeyReused):
		result = "ErrKeyReused"
	case err != nil:
		result = "error: " + err.Error()
	}
	io.WriteString(w, result)
}

// call chooses a random key if key is empty.
func call(ctx context.Context, transportName, host, method, key, input string) (string, error) {
	transport := do.HTTP("http://" + host)
	if transportName == "socket" {
		transport = socket.NewTransport("ws://" + host + "/socket")
	}
	defer transport.Close()
	client := NewServiceClient(transport)
	if method == "Keyed" {
		return client.Keyed(ctx, key, input)
	}
	if key != "" {
		ctx = do.WithKey(ctx, key)
	}
	switch method {
	case "Unmarked":
		return client.Unmarked(ctx, input)
	case "Retryable":
		return client.Retryable(ctx, input)
	case "Stored":
		return client.Stored(ctx, input)
	case "RetryableStored":
		return client.RetryableStored(ctx, input)
	case "Transactional":
		return client.Transactional(ctx, input)
	case "Object":
		return NewObjectNamespace(transport).GetByName("ann/é").Stored(ctx, input)
	}
	return callMiddleware(ctx, host, method, input)
}

// callMiddleware turns the statuses of plain HTTP into the errors of a stub.
func callMiddleware(ctx context.Context, host, route, input string) (string, error) {
	retrying := do.RoundTripper(http.DefaultTransport, do.DeduplicatingHosts(host), do.MaxRetries(10), do.Timeout(time.Minute), do.Backoff(5*time.Millisecond, time.Second))
	status, body, err := post(ctx, &http.Client{Transport: retrying}, "http://"+host+"/"+route+"?b=2&a=1", input)
	switch {
	case err != nil || status == http.StatusOK:
		return body, err
	case status == http.StatusPaymentRequired:
		return "", ErrDeclined
	case status == http.StatusConflict:
		return "", do.ErrReplayed
	case status == http.StatusUnprocessableEntity:
		return "", do.ErrKeyReused
	}
	return "", fmt.Errorf("status %d: %s", status, body)
}
