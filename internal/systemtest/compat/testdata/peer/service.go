package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
)

// ErrDeclined is a declared error.
var ErrDeclined = errors.New("declined")

// Service has a method of each kind.
//
//do:name compat.Service
//do:retry maxRetries=10 timeout=60s backoff=5ms
type Service interface {
	Unmarked(ctx context.Context, input string) (string, error)

	//do:retryable
	Retryable(ctx context.Context, input string) (string, error)

	//do:retry replay=result
	Stored(ctx context.Context, input string) (string, error)

	//do:retryable
	//do:retry replay=result
	RetryableStored(ctx context.Context, input string) (string, error)

	//do:key id
	Keyed(ctx context.Context, id, input string) (string, error)

	//do:transactional
	Transactional(ctx context.Context, input string) (string, error)
}

// Object is served as named objects.
//
//do:object
//do:name compat.Object
//do:retry maxRetries=10 timeout=60s backoff=5ms replay=result
type Object interface {
	Stored(ctx context.Context, input string) (string, error)
}

// service implements each method by posting its input to the test, which counts
// the runs and supplies the result.
type service struct{ testURL string }

func (s service) run(ctx context.Context, input string) (string, error) {
	status, result, err := post(ctx, http.DefaultClient, s.testURL, input)
	if status == http.StatusPaymentRequired {
		return "", ErrDeclined
	}
	return result, err
}

func (s service) Unmarked(ctx context.Context, input string) (string, error) {
	return s.run(ctx, input)
}

func (s service) Retryable(ctx context.Context, input string) (string, error) {
	return s.run(ctx, input)
}

func (s service) Stored(ctx context.Context, input string) (string, error) {
	return s.run(ctx, input)
}

func (s service) RetryableStored(ctx context.Context, input string) (string, error) {
	return s.run(ctx, input)
}

func (s service) Keyed(ctx context.Context, _, input string) (string, error) {
	return s.run(ctx, input)
}

func (s service) Transactional(ctx context.Context, input string) (string, error) {
	return s.run(ctx, input)
}

// ServeHTTP is the handler behind do.Middleware.
func (s service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	input, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	switch result, err := s.run(r.Context(), string(input)); {
	case errors.Is(err, ErrDeclined):
		w.WriteHeader(http.StatusPaymentRequired)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		io.WriteString(w, result)
	}
}

func post(ctx context.Context, client *http.Client, url, body string) (status int, reply string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return response.StatusCode, string(content), err
}
