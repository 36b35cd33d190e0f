// Package dotest lets you test your own code against what networks do: a request
// that is dropped, a reply that is lost, a duplicate, and a restart.
//
// Run such tests under testing/synctest, where backoff takes no time.
package dotest

import (
	"context"
	"errors"
	"strconv"
	"sync"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/inprocess"
)

// A Fault is what happens to one attempt.
type Fault int

// The faults.
const (
	// Deliver lets the attempt through, so that a later one can be hit.
	Deliver Fault = iota
	// Refuse is a refused connection: the stub knows that nothing was sent.
	Refuse
	// DropRequest loses the request on its way. The stub is in doubt.
	DropRequest
	// LoseReply lets the server answer, and loses the reply. The stub is in doubt.
	LoseReply
	// Duplicate delivers the request twice, as a proxy that retries does, and
	// returns the second reply.
	Duplicate
	// Restart lets the server answer, and restarts it before the reply is out.
	Restart
)

// String returns the fault's name.
func (f Fault) String() string {
	if f < Deliver || f > Restart {
		return "Fault(" + strconv.Itoa(int(f)) + ")"
	}
	return [...]string{"Deliver", "Refuse", "DropRequest", "LoseReply", "Duplicate", "Restart"}[f]
}

// A Link joins stubs to a dispatcher in the same process, and fails as it is
// told to. It is safe for concurrent use.
type Link struct {
	start     func() *do.Dispatcher
	transport *do.Transport

	mu         sync.Mutex
	dispatcher *do.Dispatcher
	faults     []Fault
	sends      int
}

// NewLink returns a link to the dispatcher that start makes. Each restart calls
// start again, so a ledger made inside it is lost, as memory is, and one made
// outside it survives, as a database does.
func NewLink(start func() *do.Dispatcher, opts ...do.TransportOption) *Link {
	l := &Link{start: start, dispatcher: start()}
	l.transport = do.NewTransport((*sender)(l), opts...)
	return l
}

// Transport returns the transport to give to generated clients.
func (l *Link) Transport() *do.Transport { return l.transport }

// Inject queues faults for the next attempts, one each. Attempts after those
// are delivered.
func (l *Link) Inject(faults ...Fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.faults = append(l.faults, faults...)
}

// Sends returns how many attempts stubs have made over the link.
func (l *Link) Sends() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sends
}

// Restart replaces the dispatcher with a new one from start. As in a crash, the
// old one is not shut down.
func (l *Link) Restart() {
	d := l.start()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dispatcher = d
}

func (l *Link) next() (Fault, *do.Dispatcher) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sends++
	fault := Deliver
	if len(l.faults) > 0 {
		fault, l.faults = l.faults[0], l.faults[1:]
	}
	return fault, l.dispatcher
}

// sender keeps Send out of Link's methods.
type sender Link

func (s *sender) Send(ctx context.Context, a *do.Attempt) (*do.Reply, error) {
	l := (*Link)(s)
	fault, d := l.next()
	switch fault {
	case Refuse:
		return nil, do.NotSent(errors.New("dotest: connection refused"))
	case DropRequest:
		return nil, errors.New("dotest: the request was dropped")
	}
	reply, err := inprocess.Serve(ctx, a, d.Serve)
	switch {
	case err != nil:
		return nil, err
	case fault == LoseReply:
		return nil, errors.New("dotest: the reply was lost")
	case fault == Duplicate:
		return inprocess.Serve(ctx, a, d.Serve)
	case fault == Restart:
		l.Restart()
		return nil, errors.New("dotest: the server restarted")
	}
	return reply, nil
}
