package do_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dotest"
)

func TestFaults(t *testing.T) {
	const refuse, drop, lose = dotest.Refuse, dotest.DropRequest, dotest.LoseReply
	for _, c := range []struct {
		faults      []dotest.Fault
		class       error // nil for success
		sends, runs int
	}{
		{[]dotest.Fault{refuse, drop}, nil, 3, 1},
		{[]dotest.Fault{refuse, refuse, refuse, refuse, refuse}, do.ErrNotRun, 5, 0},
		{[]dotest.Fault{drop, refuse, refuse, refuse, refuse}, do.ErrOutcomeUnknown, 5, 0},
		{[]dotest.Fault{lose}, do.ErrReplayed, 2, 1},
		{[]dotest.Fault{dotest.Duplicate}, do.ErrReplayed, 1, 1},
		{[]dotest.Fault{dotest.Restart}, do.ErrOutcomeUnknown, 2, 1},
	} {
		bubble(t, fmt.Sprint(c.faults), func(t *testing.T) {
			impl := new(probe.Impl)
			link, client := linkTo(impl)
			link.Inject(c.faults...)
			if _, err := client.Once(t.Context(), 0); c.class != nil {
				sendertest.WantClass(t, err, c.class, c.class)
			} else if err != nil {
				t.Error(err)
			}
			equal(t, "sends", link.Sends(), c.sends)
			equal(t, "runs", impl.Runs(), c.runs)
		})
	}
}

func TestOneKeyAndOneBodyForAllAttempts(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		d, order := dispatch(new(probe.Impl)), &probe.Values{Text: "first"}
		var sent []string
		c := clientOver(func(ctx context.Context, a *do.Attempt) (*do.Reply, error) {
			order.Text = "changed meanwhile"
			if sent = append(sent, a.Key+string(a.Body)); len(sent) <= 2 {
				d.Serve(ctx, a)
				return nil, errBroken
			}
			return d.Serve(ctx, a), nil
		})
		got, _, err := c.Echo(t.Context(), probe.Values{Next: order}, 0)
		if err != nil || got.Next.Text != "first" || len(sent) != 3 || sent[0] != sent[1] || sent[0] != sent[2] {
			t.Fatalf("got %v after sending %q", err, sent)
		}
		if _, _, err := c.Echo(t.Context(), probe.Values{}, 0); err != nil || sent[3][:26] == sent[0][:26] {
			t.Errorf("the next call: %v, sent %q", err, sent)
		}
	})
}

func TestCancelDuringBackoff(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		sends := 0
		c := clientOver(func(context.Context, *do.Attempt) (*do.Reply, error) {
			sends++
			return &do.Reply{Status: http.StatusServiceUnavailable, Foreign: true, RetryAfter: 5 * time.Second}, nil
		})
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		began := time.Now()
		sendertest.WantClass(t, sendertest.Err(c.Once(ctx, 0)), do.ErrOutcomeUnknown, context.Canceled)
		equal(t, "time", time.Since(began), time.Second)
		sendertest.WantClass(t, sendertest.Err(c.Once(ctx, 0)), do.ErrNotRun, context.Canceled)
		time.Sleep(time.Minute)
		equal(t, "sends", sends, 1)
	})
}

func TestTimeoutStopsRetriesAndNoAttempt(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		began := time.Now()
		c := clientOver(func(context.Context, *do.Attempt) (*do.Reply, error) {
			if time.Since(began) > 10*time.Second {
				t.Errorf("an attempt started after %v", time.Since(began))
			}
			time.Sleep(6 * time.Second)
			return nil, errBroken
		})
		err := sendertest.Err(c.Once(t.Context(), 0))
		sendertest.WantClass(t, err, do.ErrOutcomeUnknown, errBroken)
		equal(t, "GaveUp", sendertest.WantFailure(t, err, "", 2), "timeout")

		_, slow := linkTo(sleeper())
		sendertest.Want(t, 60)(slow.Once(t.Context(), 60))
	})
}

func TestAttemptTimeout(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		impl := sleeper()
		c := probe.NewProbeClient(do.InProcess(dispatch(impl)), do.AttemptTimeout(2*time.Second))
		sendertest.Want(t, 3)(c.Stored(t.Context(), 3))
		err := sendertest.Err(c.Once(t.Context(), 3))
		sendertest.WantClass(t, err, do.ErrOutcomeUnknown, do.ErrReplayed, context.DeadlineExceeded)
		equal(t, "text", err.Error(), "probe.Probe.Once: outcome unknown after 2 attempts: replay rejected "+
			"(first attempt: no reply within the attemptTimeout of 2s: context deadline exceeded)")
		time.Sleep(time.Minute)
		equal(t, "runs", impl.Runs(), 2)
	})
}

func TestAStalledAttemptAndItsRetry(t *testing.T) {
	for _, stalledFirst := range []bool{true, false} {
		bubble(t, fmt.Sprint("the stalled one first: ", stalledFirst), func(t *testing.T) {
			impl := new(probe.Impl)
			d := dispatch(impl)
			var stalled *do.Attempt
			_, err := clientOver(func(ctx context.Context, a *do.Attempt) (*do.Reply, error) {
				switch {
				case stalled == nil:
					stalled = a
					return nil, errBroken
				case stalledFirst:
					d.Serve(ctx, stalled)
				default:
					defer d.Serve(ctx, stalled)
				}
				return d.Serve(ctx, a), nil
			}).Once(t.Context(), 0)
			equal(t, "replay rejected", errors.Is(err, do.ErrReplayed), stalledFirst)
			equal(t, "runs", impl.Runs(), 1)
		})
	}
}

func TestCallsThatFailUnsent(t *testing.T) {
	unused := senderFunc(func(context.Context, *do.Attempt) (*do.Reply, error) {
		t.Error("an attempt was sent")
		return nil, errBroken
	})
	header := func(name, value string) do.TransportOption {
		return do.WithHeaders(func(_ context.Context, h http.Header) error { h[name] = []string{value}; return nil })
	}
	ctx := t.Context()
	with := func(opt do.ClientOption) error { return sendertest.Err(clientOver(unused, opt).Once(ctx, 0)) }
	over := func(transport *do.Transport) error {
		return sendertest.Err(probe.NewProbeClient(transport).Once(ctx, 0))
	}
	keyed := func(key string) error { return sendertest.Err(clientOver(unused).Once(do.WithKey(ctx, key), 0)) }
	for want, err := range map[string]error{
		"maxRetries is 11; it must be from 0 to 10": with(do.MaxRetries(11)),
		"maxRetries is -1":                          with(do.MaxRetries(-1)),
		"timeout is 499ms":                          with(do.Timeout(499 * time.Millisecond)),
		"timeout is 1m1s":                           with(do.Timeout(61 * time.Second)),
		"backoff is 0s":                             with(do.Backoff(0, time.Second)),
		"above maxBackoff":                          with(do.Backoff(2*time.Second, time.Second)),
		"attemptTimeout is 0s":                      with(do.AttemptTimeout(0)),
		"the transport is nil":                      over(nil),
		"the URL given to do.HTTP":                  over(do.HTTP("127.0.0.1:8080")),
		"do.RetryBudget is 0":                       over(do.NewTransport(unused, do.RetryBudget(0, time.Second))),
		"Authorization holds a line break":          over(do.NewTransport(unused, header("Authorization", "Bearer x\n"))),
		"is not a header's name":                    over(do.NewTransport(unused, header("X Y", "z"))),
		"do.WithKey is empty":                       keyed(do.DeriveKey(ctx, "outside a method")),
		"has 256 bytes; the limit is 255":           keyed(strings.Repeat("k", 256)),
		"the key order.ID is empty":                 sendertest.Err(clientOver(unused).Keyed(ctx, nil)),
	} {
		if sendertest.WantClass(t, err, do.ErrNotRun); !strings.Contains(err.Error(), want) {
			t.Errorf("got %q, want %q in it", err, want)
		}
	}
}

func TestAFailureHasOneClassWhateverItsCause(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		link, tokens := linkTo(new(probe.Impl))
		link.Inject(dotest.Duplicate)
		_, c := linkTo(new(probe.Impl), do.WithHeaders(func(ctx context.Context, _ http.Header) error { return sendertest.Err(tokens.Once(ctx, 0)) }))
		err := sendertest.Err(c.Once(t.Context(), 0))
		sendertest.WantClass(t, err, do.ErrNotRun)
		equal(t, "matches ErrReplayed", errors.Is(err, do.ErrReplayed), false)

		// A sender that fails with another call's "not sent" has proved nothing.
		down := clientOver(func(context.Context, *do.Attempt) (*do.Reply, error) { return nil, do.NotSent(errBroken) })
		c = clientOver(func(ctx context.Context, _ *do.Attempt) (*do.Reply, error) {
			return nil, sendertest.Err(down.Once(ctx, 0))
		})
		sendertest.WantClass(t, sendertest.Err(c.Once(t.Context(), 0)), do.ErrOutcomeUnknown, errBroken)
	})
}

func TestFailuresThatAMethodPassesOn(t *testing.T) {
	relay := func(inner probe.Probe) (*probe.Impl, probe.Probe) {
		impl := &probe.Impl{Do: func(ctx context.Context, n int) (int, error) {
			return 0, fmt.Errorf("charging: %w", sendertest.Err(inner.Once(ctx, n)))
		}}
		_, c := linkTo(impl)
		return impl, c
	}
	bubble(t, "an unknown outcome travels up", func(t *testing.T) {
		link, inner := linkTo(new(probe.Impl))
		link.Inject(dotest.LoseReply)
		_, c := relay(inner)
		sendertest.WantClass(t, sendertest.Err(c.Once(t.Context(), 0)), do.ErrOutcomeUnknown)
	})
	bubble(t, "not run and TryAgain do not", func(t *testing.T) {
		_, inner := linkTo(&probe.Impl{Do: func(context.Context, int) (int, error) { return 0, do.TryAgain(probe.ErrDeclined, 0) }})
		impl, c := relay(inner)
		ctx := do.WithKey(t.Context(), "k")
		sendertest.WantClass(t, sendertest.Err(c.Once(ctx, 0)), nil, probe.ErrDeclined)
		sendertest.WantClass(t, sendertest.Err(c.Once(ctx, 0)), do.ErrOutcomeUnknown, do.ErrReplayed)
		equal(t, "runs", impl.Runs(), 1)
	})
	bubble(t, "TryAgain does not hide an unknown outcome", func(t *testing.T) {
		_, c := linkTo(&probe.Impl{Do: func(context.Context, int) (int, error) { return 0, do.TryAgain(do.ErrOutcomeUnknown, 0) }})
		err := sendertest.Err(c.Once(t.Context(), 0))
		sendertest.WantClass(t, err, do.ErrOutcomeUnknown)
		sendertest.WantFailure(t, err, "outcome_unknown", 5)
	})
}

func TestTryAgainIsNotSoonerThanAsked(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		_, c := linkTo(&probe.Impl{Do: func(context.Context, int) (int, error) { return 0, do.TryAgain(nil, 4100*time.Millisecond) }})
		began := time.Now()
		sendertest.WantFailure(t, sendertest.Err(c.Once(t.Context(), 0)), "unavailable", 3)
		equal(t, "time", time.Since(began), 8200*time.Millisecond)
	})
}

func TestHideErrors(t *testing.T) {
	errs := []error{
		errors.New("password=secret"),
		fmt.Errorf("secret: %w", probe.ErrDeclined),
		&probe.LimitError{Limit: 3, Err: errors.New("secret")},
	}
	d := dispatch(&probe.Impl{Do: func(_ context.Context, n int) (int, error) { return 0, errs[n] }}, do.HideErrors())
	c := clientOver(func(ctx context.Context, a *do.Attempt) (*do.Reply, error) {
		reply := d.Serve(ctx, a)
		if strings.Contains(string(reply.Body), "secret") {
			t.Errorf("the reply is %s", reply.Body)
		}
		return reply, nil
	})
	sendertest.WantClass(t, sendertest.Err(c.Once(t.Context(), 0)), nil)
	equal(t, "the sentinel", sendertest.Err(c.Once(t.Context(), 1)), probe.ErrDeclined)
	if limit, ok := errors.AsType[*probe.LimitError](sendertest.Err(c.Once(t.Context(), 2))); !ok || limit.Limit != 3 {
		t.Errorf("got %v, want the LimitError", limit)
	}
}

func TestDeriveKey(t *testing.T) {
	var keys []string
	c := probe.NewProbeClient(do.InProcess(dispatch(&probe.Impl{Do: func(ctx context.Context, n int) (int, error) {
		keys = append(keys, do.DeriveKey(ctx, fmt.Sprint("label", n)))
		return 0, nil
	}})))
	k, other := do.WithKey(t.Context(), "k"), do.WithKey(t.Context(), "other")
	if err := errors.Join(sendertest.Err(c.Again(k, 1)), sendertest.Err(c.Again(k, 1)),
		sendertest.Err(c.Again(k, 2)), sendertest.Err(c.Again(other, 1)), sendertest.Err(c.Once(k, 1))); err != nil {
		t.Fatal(err)
	}
	// Derived keys end up in other services' ledgers, so they may never change.
	equal(t, "the key", keys[0], "e24635cfad422dbf410d1588cba5767c")
	for i, key := range keys[1:] {
		equal(t, fmt.Sprint("key ", i+1, " is the first again"), key == keys[0], i == 0)
	}
}

func TestACallInDoubtMatchesNoDeclaredError(t *testing.T) {
	check := func(t *testing.T, err error) {
		sendertest.WantClass(t, err, do.ErrOutcomeUnknown)
		equal(t, "matches ErrDeclined", errors.Is(err, probe.ErrDeclined), false)
	}
	bubble(t, "from an attempt that did nothing", func(t *testing.T) {
		impl := new(probe.Impl)
		impl.Do = func(context.Context, int) (int, error) {
			if impl.Runs() == 2 {
				return 0, nil
			}
			return 0, do.TryAgain(probe.ErrDeclined, 0)
		}
		link, c := linkTo(impl)
		link.Inject(dotest.Deliver, dotest.LoseReply)
		check(t, sendertest.Err(c.Once(t.Context(), 0)))
		link.Inject(dotest.DropRequest)
		check(t, sendertest.Err(c.Once(t.Context(), 0)))
	})
	bubble(t, "from the context's cause", func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		time.AfterFunc(time.Second, func() { cancel(probe.ErrDeclined) })
		_, c := linkTo(sleeper())
		check(t, sendertest.Err(c.Once(ctx, 2)))
		time.Sleep(time.Minute)
	})
}

func TestTheHeaderHookDoesNotInheritTheKey(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		_, tokens := linkTo(new(probe.Impl))
		link, c := linkTo(new(probe.Impl), do.WithHeaders(func(ctx context.Context, _ http.Header) error { return sendertest.Err(tokens.Once(ctx, 0)) }))
		link.Inject(dotest.DropRequest)
		sendertest.Want(t, 1)(c.Once(do.WithKey(t.Context(), "k"), 0))
	})
}
