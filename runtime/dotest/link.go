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
	"github.com/dogen/dogen/runtime/internal/client"
	"github.com/dogen/dogen/runtime/internal/client/httpclient"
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
	// CutStream ends a stream cleanly after its first item or its first byte, as a proxy
	// might. It cuts the upload if the call has one. A call without streams is delivered.
	CutStream
)

// String returns the fault's name.
func (f Fault) String() string {
	if f < Deliver || f > CutStream {
		return "Fault(" + strconv.Itoa(int(f)) + ")"
	}
	return [...]string{"Deliver", "Refuse", "DropRequest", "LoseReply", "Duplicate", "Restart", "CutStream"}[f]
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
	(*client.Transport)(l.transport).CarryStreams(httpclient.StreamsOver(inprocess.RoundTripFunc(l.roundTrip)))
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
	if err := fault.beforeServer(); err != nil {
		return nil, err
	}
	reply, err := inprocess.Serve(ctx, a, d.Serve)
	if err == nil {
		err = l.afterServer(fault)
	}
	switch {
	case err != nil:
		return nil, err
	case fault == Duplicate:
		return inprocess.Serve(ctx, a, d.Serve)
	}
	return reply, nil
}

// beforeServer returns the error of an attempt that f keeps from the server.
func (f Fault) beforeServer() error {
	switch f {
	case Refuse:
		return do.NotSent(errors.New("dotest: connection refused"))
	case DropRequest:
		return errors.New("dotest: the request was dropped")
	}
	return nil
}

// afterServer returns the error of an attempt whose reply f loses.
func (l *Link) afterServer(f Fault) error {
	switch f {
	case LoseReply:
		return errors.New("dotest: the reply was lost")
	case Restart:
		l.Restart()
		return errors.New("dotest: the server restarted")
	}
	return nil
}
