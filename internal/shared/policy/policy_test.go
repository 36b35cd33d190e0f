package policy

import (
	"math"
	"testing"
	"time"
)

func TestCeilingDoublesUpToTheCap(t *testing.T) {
	for retry, want := range []time.Duration{500 * time.Millisecond, time.Second, 2 * time.Second, 2 * time.Second} {
		if got := Default().Ceiling(retry); got != want {
			t.Errorf("retry %d: got %v, want %v", retry, got, want)
		}
	}
	huge := Policy{Backoff: 3, MaxBackoff: math.MaxInt64}
	for retry := 1; retry <= 1000; retry++ {
		if huge.Ceiling(retry) < huge.Ceiling(retry-1) {
			t.Fatalf("the ceiling fell at retry %d", retry)
		}
	}
}

func TestTheEndsOfEachRangeAreValid(t *testing.T) {
	for _, err := range []error{
		CheckMaxRetries(0), CheckMaxRetries(10), CheckTimeout(500 * time.Millisecond), CheckTimeout(time.Minute), CheckBackoff(1, 1),
	} {
		if err != nil {
			t.Error(err)
		}
	}
}
