package simulation

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/do"
)

var (
	errRefused = do.NotSent(errors.New("connection refused"))
	errReset   = errors.New("connection reset")
)

// A link is one caller's network, as a [do.Sender]. A bubble has one clock, so
// the link makes the caller's wrong: it shifts the times that go out and come in.
type link struct {
	*world
	transport *do.Transport
	skew      time.Duration // the caller's clock less the true one
}

func (w *world) newLink() *link {
	l := &link{world: w}
	l.transport = do.NewTransport(l, pick(w, do.NoRetryBudget(), do.RetryBudget(20, 10*time.Second)))
	return l
}

// An attempt is one send by a stub.
type attempt struct {
	call     *call
	number   int
	sent     time.Time
	original do.Attempt
	stamp    time.Time // as the server sees it
	fast     bool      // the stamp was in the future when it was made
	repeated bool
	code     string // of the problem that the stub got

	answers chan answer
	hangUp  func()
}

type answer struct {
	reply *do.Reply
	err   error
}

// An arrival is one copy of an attempt, on its way to a server or there.
type arrival struct {
	*attempt
	conn    context.Context
	silent  bool          // its reply reaches nobody
	back    time.Duration // the time that its reply takes
	fault   fault
	process *process
	arrived time.Time
	reply   *do.Reply
}

type arrivalKey struct{}

func (a *attempt) String() string { return fmt.Sprintf("%v attempt %d", a.call, a.number) }

// end ends the stub's wait, unless something has already.
func (a *attempt) end(reply *do.Reply, err error) {
	select {
	case a.answers <- answer{reply, err}:
	default:
	}
}

// troubled reports whether a's server has been in trouble since a arrived.
func (a *arrival) troubled() bool { return !a.process.troubledUntil.Before(a.arrived) }

func (a *arrival) answer(reply *do.Reply, err error) {
	if !a.silent {
		a.end(reply, err)
	}
}

func (l *link) Send(ctx context.Context, sent *do.Attempt) (*do.Reply, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.begin(ctx.Value(callKey{}).(*call), sent)
	l.route(a)
	noticed := l.shortDelay()
	defer l.after(noticed, a.hangUp)

	var got answer
	l.unlocked(func() {
		select {
		case got = <-a.answers:
		case <-ctx.Done():
			got.err = context.Cause(ctx)
		}
	})
	if got.err != nil {
		l.note(a.call.key, "%v: %v", a, got.err)
		return nil, got.err
	}
	reply := *got.reply
	if p, err := wire.DecodeProblem(reply.Body); err == nil {
		if a.code = p.Code; p.Now != 0 {
			p.Now -= l.skew.Microseconds()
			reply.Body = p.Encode()
		}
	}
	l.note(a.call.key, "%v: gets %d %s", a, reply.Status, a.code)
	return &reply, nil
}

func (l *link) begin(c *call, sent *do.Attempt) *attempt {
	a := &attempt{call: c, number: len(c.attempts) + 1, sent: time.Now(), original: *sent, answers: make(chan answer, 1)}
	a.stamp = sent.Stamp.Add(l.skew)
	if c.redoOf != nil {
		a.stamp = sent.Stamp // it comes from the ticket, which has the wrong clock in it already
	}
	a.fast = a.stamp.After(a.sent)
	if a.number > 1 {
		// A stamp that the stub keeps does not move when the clock jumps.
		if last := c.attempts[a.number-2]; last.original.Stamp.Equal(sent.Stamp) {
			a.stamp, a.fast = last.stamp, last.fast
		}
	}
	c.attempts = append(c.attempts, a)
	l.note(c.key, "%v: sent with key %s, stamp %v, age %v", a, sent.Key, a.stamp.Sub(l.began), sent.Age)
	return a
}

// route decides what becomes of an attempt.
func (l *link) route(a *attempt) {
	conn, hangUp := context.WithCancel(context.Background())
	a.hangUp = hangUp
	there := l.shortDelay()
	first := &arrival{attempt: a, conn: conn, back: l.shortDelay(), fault: l.draw(a.call.key, linkFaults)}
	breakAfter := func(d time.Duration, err error) { l.after(d, func() { a.end(nil, err) }) }
	switch first.fault {
	case refused:
		breakAfter(there, errRefused)
		return
	case lostRequest:
		breakAfter(pick(l.world, there, l.long()), errReset)
		return
	case slowRequest:
		there = l.long()
	case lateRequest:
		breakAfter(there, errReset)
		there, first.silent, first.conn = l.long(), true, context.Background()
	case cutLink:
		breakAfter(there+l.shortDelay(), errReset)
	case slowReply:
		first.back = l.long()
	case repeated:
		// The proxy holds both connections, and passes on one copy's reply.
		a.repeated, first.conn = true, context.Background()
		second := *first
		second.silent, second.back = true, l.shortDelay()
		l.after(pick(l.world, l.shortDelay(), l.long()), func() { l.deliver(&second) })
		there = pick(l.world, there, l.long())
	}
	l.after(there, func() { l.deliver(first) })
}

func (l *link) deliver(a *arrival) {
	p := pick(l.world, l.servers...)
	p.elapse(l.upTo(time.Millisecond))
	badGateway := &do.Reply{Status: http.StatusBadGateway, Foreign: true}
	switch {
	case p.dead && a.repeated:
		a.answer(badGateway, nil)
		return
	case p.dead:
		a.answer(nil, errRefused)
		return
	}

	k, shifted := a.call.key, a.original
	shifted.Stamp = a.stamp
	a.process, a.arrived, p.serving[a] = p, time.Now(), true
	l.note(k, "%v: arrives at server %d", a, p.place)
	var reply *do.Reply
	l.unlocked(func() { reply = p.dispatcher.Serve(context.WithValue(a.conn, arrivalKey{}, a), &shifted) })
	if delete(p.serving, a); p.dead {
		return
	}
	a.reply, k.replies = reply, append(k.replies, a)
	l.note(k, "%v: server %d answers %s", a, p.place, reply.Body)

	l.sleep(a.back)
	switch a.fault {
	case lostReply:
		a.answer(nil, errReset)
	case gatewayError:
		a.answer(badGateway, nil)
	default:
		a.answer(reply, nil)
	}
}
