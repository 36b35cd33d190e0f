package do_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dotest"
	"github.com/dogen/dogen/runtime/ledger"
)

// A desk is a stub that makes one attempt, and a settler, on a link that can hold attempts back.
type desk struct {
	*testing.T
	impl    *probe.Impl
	server  *do.Dispatcher
	stub    *probe.ProbeClient
	settler *probe.ProbeSettler
	fault   dotest.Fault  // of the next attempt: DropRequest or LoseReply
	skew    time.Duration // how fast the caller's clock is
	held    []do.Attempt  // the requests that were dropped
	caller  string
}

func newDesk(t *testing.T, store ledger.Ledger, opts ...do.ServerOption) *desk {
	d := &desk{T: t, impl: new(probe.Impl)}
	d.server = probe.NewProbeDispatcher(d.impl, store, append(opts, quiet)...)
	transport := do.NewTransport(d, do.WithHeaders(func(_ context.Context, h http.Header) error {
		h.Set("Caller", d.caller)
		return nil
	}))
	d.stub, d.settler = probe.NewProbeClient(transport, do.MaxRetries(0)), probe.NewProbeSettler(transport)
	return d
}

func (d *desk) Send(ctx context.Context, a *do.Attempt) (*do.Reply, error) {
	sent, fault := *a, d.fault
	sent.Stamp, d.fault = a.Stamp.Add(d.skew), dotest.Deliver
	if fault == dotest.DropRequest {
		d.held = append(d.held, sent)
		return nil, errBroken
	}
	reply := d.server.Serve(ctx, &sent)
	if fault == dotest.LoseReply {
		return nil, errBroken
	}
	now := func(skew time.Duration) []byte {
		return fmt.Appendf(nil, `"now":%d`, time.Now().Add(-skew).UnixMicro())
	}
	reply.Body = bytes.Replace(reply.Body, now(0), now(d.skew), 1)
	return reply, nil
}

// unknown makes a call that meets a fault, and returns its ticket.
func (d *desk) unknown(ctx context.Context, fault dotest.Fault, call func(context.Context, int) (int, error)) do.Ticket {
	d.Helper()
	d.fault = fault
	_, err := call(ctx, 1)
	sendertest.WantClass(d, err, do.ErrOutcomeUnknown)
	return do.TicketOf(err)
}

func (d *desk) wantSettled(ticket do.Ticket, class error, causes ...error) do.Ticket {
	d.Helper()
	_, err := d.settler.Stored(d.Context(), ticket)
	sendertest.WantClass(d, err, class, causes...)
	return do.TicketOf(err)
}

func (d *desk) wantRefusal(ticket do.Ticket, text string) {
	d.Helper()
	_, err := d.settler.Stored(d.Context(), ticket)
	if sendertest.WantClass(d, err, do.ErrOutcomeUnknown); !strings.Contains(err.Error(), text) {
		d.Errorf("got %q, want it to say %q", err, text)
	}
}

// deliverHeld delivers each dropped request, with its stamp, a fresh one and none.
func (d *desk) deliverHeld() {
	d.Helper()
	before := d.impl.Runs()
	for _, a := range d.held {
		for _, a.Stamp = range []time.Time{a.Stamp, time.Now(), {}} {
			want := http.StatusGone
			if a.Stamp.IsZero() && a.Header.Get("Do-Redo") != "" {
				want = http.StatusBadRequest
			}
			equal(d.T, "the status of a late attempt", d.server.Serve(d.Context(), &a).Status, want)
		}
	}
	equal(d.T, "runs", d.impl.Runs(), before)
}

func TestSettle(t *testing.T) {
	bubble(t, "leads a later call through every fence to the redo that ran", func(t *testing.T) {
		d, ctx := newDesk(t, ledger.NewMemory()), do.WithKey(t.Context(), "k")
		ticket := d.wantSettled(d.unknown(ctx, dotest.DropRequest, d.stub.Stored), do.ErrNotRun)
		ticket = d.wantSettled(d.unknown(do.Redo(t.Context(), ticket), dotest.DropRequest, d.stub.Stored), do.ErrNotRun)
		time.Sleep(23 * time.Hour)
		sendertest.Want(t, 1)(d.stub.Stored(do.Redo(t.Context(), ticket), 1))
		time.Sleep(23 * time.Hour)
		sendertest.Want(t, 1)(d.settler.Stored(t.Context(), d.unknown(ctx, dotest.DropRequest, d.stub.Stored)))
	})
	bubble(t, "keeps an earlier call's fence for as long as the later call needs it", func(t *testing.T) {
		d, ctx := newDesk(t, ledger.NewMemory()), do.WithKey(t.Context(), "k")
		for range 2 {
			d.wantSettled(d.unknown(ctx, dotest.DropRequest, d.stub.Stored), do.ErrNotRun)
			time.Sleep(23 * time.Hour)
		}
		d.deliverHeld()
	})
	bubble(t, "keeps a fence for as long as its redo's record", func(t *testing.T) {
		d, ctx := newDesk(t, ledger.NewMemory()), do.WithKey(t.Context(), "k")
		ticket := d.unknown(ctx, dotest.DropRequest, d.stub.Stored)
		d.wantSettled(ticket, do.ErrNotRun)
		time.Sleep(23 * time.Hour)
		sendertest.Want(t, 1)(d.stub.Stored(do.Redo(t.Context(), ticket), 1))
		time.Sleep(23 * time.Hour)
		sendertest.WantClass(t, sendertest.Err(d.stub.Stored(ctx, 1)), do.ErrNotRun, do.ErrFenced)
	})
	bubble(t, "finds the results, or the method's error", func(t *testing.T) {
		d := newDesk(t, ledger.NewMemory())
		sendertest.Want(t, 1)(d.settler.Stored(t.Context(), d.unknown(t.Context(), dotest.LoseReply, d.stub.Stored)))
		d.impl.Do = func(context.Context, int) (int, error) { return 0, probe.ErrDeclined }
		d.wantSettled(d.unknown(t.Context(), dotest.LoseReply, d.stub.Stored), nil, probe.ErrDeclined)
		equal(t, "runs", d.impl.Runs(), 2)
	})
	bubble(t, "fences a lost call, again and again", func(t *testing.T) {
		d := newDesk(t, ledger.NewMemory())
		ticket := d.unknown(t.Context(), dotest.DropRequest, d.stub.Stored)
		d.wantSettled(ticket, do.ErrNotRun, do.ErrFenced)
		d.fault = dotest.LoseReply
		d.wantSettled("\ufeff"+ticket+"\r\n", do.ErrNotRun, do.ErrFenced)
		d.deliverHeld()
	})
	bubble(t, "waits past its attempt timeout", func(t *testing.T) {
		transport := do.InProcess(dispatch(sleeper()))
		opts := []do.ClientOption{do.AttemptTimeout(time.Second), do.MaxRetries(0)}
		_, err := probe.NewProbeClient(transport, opts...).Stored(t.Context(), 100)
		sendertest.Want(t, 100)(probe.NewProbeSettler(transport, opts...).Stored(t.Context(), do.TicketOf(err)))
	})
	bubble(t, "says why it cannot know", func(t *testing.T) {
		store := ledger.NewMemory()
		d := newDesk(t, store)
		_, err := d.settler.Once(t.Context(), d.unknown(t.Context(), dotest.LoseReply, d.stub.Once))
		sendertest.WantClass(t, err, do.ErrOutcomeUnknown, do.ErrReplayed)

		sendertest.Want(t, 2)(d.stub.Stored(do.WithKey(t.Context(), "k"), 2))
		d.wantSettled(d.unknown(do.WithKey(t.Context(), "k"), dotest.DropRequest, d.stub.Stored), do.ErrOutcomeUnknown, do.ErrKeyReused)

		old := d.unknown(t.Context(), dotest.LoseReply, d.stub.Stored)
		time.Sleep(6 * time.Minute)
		d.wantSettled(old, do.ErrOutcomeUnknown, do.ErrForgotten)
		sendertest.WantClass(t, sendertest.Err(d.stub.Stored(do.Redo(t.Context(), old), 1)), do.ErrOutcomeUnknown)

		dying := newDesk(t, neverFinishes{store})
		abandoned := dying.unknown(t.Context(), dotest.LoseReply, dying.stub.Stored)
		d.wantSettled(abandoned, do.ErrOutcomeUnknown, do.ErrAbandoned)
		equal(t, "runs", d.impl.Runs(), 3)
	})
	bubble(t, "takes no later fence for proof about a forgotten call", func(t *testing.T) {
		d, ctx := newDesk(t, ledger.NewMemory()), do.WithKey(t.Context(), "k")
		ran := d.unknown(ctx, dotest.LoseReply, d.stub.Stored)
		time.Sleep(25 * time.Hour)
		lost, alsoLost := d.unknown(ctx, dotest.DropRequest, d.stub.Stored), do.NewTicket("k", time.Now().Add(-time.Second))
		d.wantSettled(lost, do.ErrNotRun)
		d.wantSettled(alsoLost, do.ErrNotRun)
		d.wantSettled(ran, do.ErrOutcomeUnknown, do.ErrForgotten)
	})
	bubble(t, "fences a call whose clock is an hour fast", func(t *testing.T) {
		d := newDesk(t, ledger.NewMemory())
		d.skew = time.Hour
		d.unknown(do.WithKey(t.Context(), "k"), dotest.DropRequest, d.stub.Stored)
		ticket := do.NewTicket("k", time.Now())
		d.wantSettled(ticket, do.ErrNotRun)
		sendertest.Want(t, 1)(d.stub.Stored(do.Redo(t.Context(), ticket), 1))
		time.Sleep(time.Hour)
		d.deliverHeld()
	})
	bubble(t, "corrects the slow clock of a ticket that was made", func(t *testing.T) {
		d := newDesk(t, ledger.NewMemory())
		time.Sleep(time.Minute)
		d.skew = -time.Hour
		d.wantSettled(do.NewTicket("k", time.Now()), do.ErrNotRun)
	})
	bubble(t, "takes no time in the future for proof about a forgotten call", func(t *testing.T) {
		d := newDesk(t, ledger.NewMemory())
		d.unknown(do.WithKey(t.Context(), "k"), dotest.LoseReply, d.stub.Stored)
		wrong := do.NewTicket("k", time.Now().Add(26*time.Hour))
		sendertest.Want(t, 1)(d.settler.Stored(t.Context(), wrong))
		time.Sleep(25 * time.Hour)
		d.wantSettled(wrong, do.ErrOutcomeUnknown, do.ErrForgotten)
		d.wantRefusal(wrong, "in the future")
		d.wantSettled(do.NewTicket("k", time.Now()), do.ErrNotRun)
		d.wantRefusal(wrong, "in the future") // nor the fence of a later call
	})
	bubble(t, "that fails says nothing about its call", func(t *testing.T) {
		link, _ := linkTo(new(probe.Impl))
		link.Inject(dotest.Refuse)
		ticket := do.NewTicket("k", time.Now())
		_, err := probe.NewProbeSettler(link.Transport(), do.MaxRetries(0)).Stored(t.Context(), ticket)
		sendertest.WantClass(t, err, do.ErrOutcomeUnknown)
		sendertest.WantClass(t, sendertest.Err(probe.NewProbeSettler(link.Transport()).Stored(t.Context(), do.TicketOf(err))), do.ErrNotRun)
	})
	bubble(t, "reaches objects without opening them", func(t *testing.T) {
		opened := 0
		link := dotest.NewLink(func() *do.Dispatcher {
			return probe.NewCounterObjects(func(context.Context, string) (probe.Counter, error) {
				opened++
				return &probe.Count{}, nil
			}, ledger.NewMemory(), quiet)
		})
		objects, settler := probe.NewCounterNamespace(link.Transport(), do.MaxRetries(0)), probe.NewCounterSettler(link.Transport())
		link.Inject(dotest.LoseReply)
		_, err := objects.GetByName("ann").Bump(t.Context())
		sendertest.Want(t, 1)(settler.Bump(t.Context(), do.TicketOf(err)))

		made := do.NewTicket("k", time.Now())
		sendertest.WantClass(t, sendertest.Err(settler.Bump(t.Context(), made)), do.ErrOutcomeUnknown)
		sendertest.WantClass(t, sendertest.Err(settler.Bump(t.Context(), made.ForObject("bob"))), do.ErrNotRun)
		equal(t, "objects opened", opened, 1)
		sendertest.WantFailure(t, sendertest.Err(objects.GetByName("ann").Bump(do.Redo(t.Context(), made.ForObject("bob")))), "", 0)
		sendertest.Want(t, 1)(objects.GetByName("bob").Bump(do.Redo(t.Context(), made)))
		time.Sleep(time.Hour) // closes the objects
	})
}

// failingOver keeps the records that it has. Once lagging is set, new ones go there, and
// so are lost when that is replaced.
type failingOver struct {
	ledger.Ledger
	lagging ledger.Ledger
}

func (f *failingOver) Claim(ctx context.Context, c ledger.Claim) (ledger.Record, error) {
	kept, err := f.Ledger.Claim(ctx, ledger.Claim{ID: c.ID, Stamp: time.UnixMicro(1)})
	if f.lagging == nil || err != nil || kept.State != ledger.Stale {
		return f.Ledger.Claim(ctx, c)
	}
	return f.lagging.Claim(ctx, c)
}

// neverFinishes is the ledger of a server that dies before it records an outcome.
type neverFinishes struct{ ledger.Ledger }

func (neverFinishes) Finish(context.Context, ledger.Claim, []byte) error { return nil }

func TestRedo(t *testing.T) {
	bubble(t, "has the same keys, and the fence outlives its TryAgain", func(t *testing.T) {
		d := newDesk(t, ledger.NewMemory())
		var keys []string
		d.impl.Do = func(ctx context.Context, n int) (int, error) {
			if keys = append(keys, do.Key(ctx)+do.DeriveKey(ctx, "charge")); len(keys) < 3 {
				return 0, do.TryAgain(nil, 0)
			}
			return n, nil
		}
		ticket := d.unknown(t.Context(), dotest.DropRequest, d.stub.Stored)
		d.server.Serve(t.Context(), &d.held[0])
		d.wantSettled(ticket, do.ErrNotRun)
		sendertest.WantClass(t, sendertest.Err(d.stub.Stored(do.Redo(t.Context(), ticket), 1)), do.ErrOutcomeUnknown)
		d.deliverHeld()
		sendertest.Want(t, 1)(d.stub.Stored(do.Redo(t.Context(), ticket), 1))
		equal(t, "keys", strings.Join(keys, " "), strings.Join([]string{keys[0], keys[0], keys[0]}, " "))
	})
	bubble(t, "can be settled and redone in turn", func(t *testing.T) {
		d := newDesk(t, ledger.NewMemory())
		first := d.unknown(t.Context(), dotest.DropRequest, d.stub.Stored)
		d.wantSettled(first, do.ErrNotRun)
		second := d.unknown(do.Redo(t.Context(), first), dotest.DropRequest, d.stub.Stored)
		d.wantSettled(second, do.ErrNotRun)
		d.deliverHeld()
		// A caller that kept only the first ticket is given the second.
		equal(t, "the ticket", d.wantSettled(first, do.ErrNotRun), second)
		for range 2 {
			sendertest.Want(t, 1)(d.stub.Stored(do.Redo(t.Context(), second), 1))
			sendertest.Want(t, 1)(d.settler.Stored(t.Context(), first))
			time.Sleep(time.Hour) // the first fence expires
		}
		equal(t, "runs", d.impl.Runs(), 1)
	})
	bubble(t, "without a settle is one more retry", func(t *testing.T) {
		d := newDesk(t, ledger.NewMemory())
		sendertest.Want(t, 1)(d.stub.Stored(do.Redo(t.Context(), d.unknown(t.Context(), dotest.LoseReply, d.stub.Stored)), 1))
		sendertest.Want(t, 2)(d.stub.Stored(do.Redo(t.Context(), d.unknown(t.Context(), dotest.DropRequest, d.stub.Stored)), 1))
		equal(t, "the late attempt is a replay", d.server.Serve(t.Context(), &d.held[0]).Replayed, true)
	})
	bubble(t, "that is not sent does not say that the call has not run", func(t *testing.T) {
		d := newDesk(t, ledger.NewMemory())
		ticket := d.unknown(t.Context(), dotest.LoseReply, d.stub.Stored)
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		for _, err := range []error{
			sendertest.Err(d.stub.Stored(do.Redo(cancelled, ticket), 1)),
			sendertest.Err(d.stub.Stored(do.Redo(t.Context(), ticket), 2)),
			sendertest.Err(d.stub.Once(do.Redo(t.Context(), ticket), 1)),
		} {
			sendertest.WantFailure(t, err, "", 0)
			sendertest.WantClass(t, err, do.ErrOutcomeUnknown)
			sendertest.Want(t, 1)(d.settler.Stored(t.Context(), do.TicketOf(err)))
		}
	})
	bubble(t, "that a failover loses does not leave its fence saying not run", func(t *testing.T) {
		store, lost := &failingOver{Ledger: ledger.NewMemory()}, ledger.NewMemory()
		d := newDesk(t, store)
		ticket := d.unknown(t.Context(), dotest.DropRequest, d.stub.Stored)
		d.wantSettled(ticket, do.ErrNotRun)
		store.lagging = lost
		d.wantSettled(ticket, do.ErrNotRun)
		sendertest.Want(t, 1)(d.stub.Stored(do.Redo(t.Context(), ticket), 1))
		time.Sleep(time.Second)
		store.lagging = ledger.NewMemory()
		d.wantSettled(ticket, do.ErrOutcomeUnknown, do.ErrForgotten)
	})
	bubble(t, "does not answer for a call with the same key and other arguments", func(t *testing.T) {
		d, ctx := newDesk(t, ledger.NewMemory()), do.WithKey(t.Context(), "k")
		other := d.unknown(ctx, dotest.DropRequest, func(ctx context.Context, _ int) (int, error) { return d.stub.Stored(ctx, 999) })
		ticket := d.wantSettled(d.unknown(ctx, dotest.DropRequest, d.stub.Stored), do.ErrNotRun)
		sendertest.Want(t, 1)(d.stub.Stored(do.Redo(t.Context(), ticket), 1))
		d.wantSettled(other, do.ErrOutcomeUnknown, do.ErrKeyReused)
	})
	bubble(t, "keeps to the key in the arguments", func(t *testing.T) {
		d, ticket := newDesk(t, ledger.NewMemory()), do.NewTicket("o1", time.Now())
		sendertest.WantClass(t, sendertest.Err(d.settler.Keyed(t.Context(), ticket)), do.ErrNotRun)
		sendertest.WantFailure(t, sendertest.Err(d.stub.Keyed(do.Redo(t.Context(), ticket), &probe.Order{ID: "o2"})), "", 0)
		sendertest.Want(t, 1)(d.stub.Keyed(do.Redo(t.Context(), ticket), &probe.Order{ID: "o1"}))
	})
}

func TestSettlingKeepsCallersApart(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		d := newDesk(t, ledger.NewMemory(), do.WithCaller(func(_ context.Context, h http.Header) (string, error) { return h.Get("Caller"), nil }))
		d.caller = "ann"
		ticket := d.unknown(t.Context(), dotest.LoseReply, d.stub.Stored)
		d.caller = "on-call"
		d.wantRefusal(ticket, "must name the caller")
		d.wantRefusal(ticket.ForCaller("ann"), "another caller")
		sendertest.WantClass(t, sendertest.Err(d.stub.Stored(do.Redo(t.Context(), ticket), 1)), do.ErrOutcomeUnknown)
		d.caller = "ann"
		sendertest.Want(t, 1)(d.settler.Stored(t.Context(), ticket.ForCaller("ann")))
		equal(t, "runs", d.impl.Runs(), 1)

		newDesk(t, ledger.NewMemory()).wantRefusal(ticket.ForCaller("ann"), "tells none apart")
	})
}

func TestSettlingPassesTheGuards(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		expectsArgs := do.WithGuard(func(_ context.Context, r do.Request) error {
			equal(t, "n", r.Args["n"].(int), 1)
			return nil
		})
		var verdict error
		judgesSettles := do.WithSettleGuard(func(_ context.Context, r do.Request) error {
			equal(t, "the method", r.Method, "Stored")
			equal(t, "settling", r.Settling, r.Args == nil)
			return verdict
		})
		d := newDesk(t, ledger.NewMemory(), judgesSettles, expectsArgs)
		d.wantRefusal(d.unknown(t.Context(), dotest.LoseReply, d.stub.Stored), "do.WithSettleGuard")

		d = newDesk(t, ledger.NewMemory(), judgesSettles)
		ticket := d.unknown(t.Context(), dotest.LoseReply, d.stub.Stored)
		sendertest.Want(t, 1)(d.settler.Stored(t.Context(), ticket))
		verdict = errors.New("access was revoked")
		d.wantRefusal(ticket, "access was revoked")
	})
}

func TestBadTicketsChangeNothing(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		store := ledger.NewMemory()
		d := newDesk(t, store)
		ticket := d.unknown(do.WithKey(t.Context(), "k"), dotest.DropRequest, d.stub.Stored)
		d.wantRefusal("", "the ticket is empty")
		d.wantRefusal(do.NewTicket("", time.Now()), "key is empty")
		d.wantRefusal(ticket+do.Ticket(strings.Repeat("x", 1<<20)), "the limit is")
		d.wantRefusal(d.unknown(t.Context(), dotest.DropRequest, d.stub.Once), `is for "probe.Probe.Once"`)
		for i := 1; i < len(ticket); i++ {
			d.wantRefusal(ticket[:i], "damaged")
			d.wantRefusal(ticket[:i]+"#"+ticket[i+1:], "damaged")
		}
		sendertest.WantFailure(t, sendertest.Err(d.stub.Once(do.Redo(t.Context(), ticket), 1)), "", 0)
		status, _ := store.Status(t.Context())
		equal(t, "the ledger is empty", status.Oldest.IsZero(), true)
	})
}

func TestWhichErrorsHaveATicket(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		d := newDesk(t, ledger.NewMemory())
		equal(t, "a retryable method's", d.unknown(t.Context(), dotest.LoseReply, d.stub.Again), "")
		equal(t, "an unsent call's", do.TicketOf(sendertest.Err(d.stub.Stored(do.WithKey(t.Context(), ""), 1))), "")
		d.impl.Do = func(context.Context, int) (int, error) { return 0, fmt.Errorf("the bank: %w", do.ErrOutcomeUnknown) }
		d.wantRefusal(d.unknown(t.Context(), dotest.Deliver, d.stub.Stored), "the bank")
	})
}

func TestTicketsAreLoggedOnlyByOption(t *testing.T) {
	for _, opts := range [][]do.TransportOption{nil, {do.LogTickets()}} {
		var log bytes.Buffer
		logger := do.WithLogger(slog.New(slog.NewJSONHandler(&log, nil)))
		link, _ := linkTo(new(probe.Impl), append(opts, logger)...)
		link.Inject(dotest.LoseReply)
		_, err := probe.NewProbeClient(link.Transport(), do.MaxRetries(0)).Stored(do.WithKey(t.Context(), "secret"), 1)
		equal(t, "the log has the key", strings.Contains(log.String(), "secret"), opts != nil)
		asJSON, _ := json.Marshal(err)
		equal(t, "the error shows the key", strings.Contains(fmt.Sprintf("%+v %s", err, asJSON), "secret"), false)
	}
}
