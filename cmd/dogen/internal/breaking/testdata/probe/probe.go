// Package probe makes real calls between two versions of a service, and says who
// was harmed. It knows nothing of how dogen breaking reasons.
//
// A method, parameter, result, field or error is the same in both versions if its
// Go name is, up to any underscore: Amount_x is what was called Amount.
package probe

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"reflect"
	"strings"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// Service is one version of a service.
type Service struct {
	Methods map[string]Method
	Errors  map[string]error
	Client  func(*do.Transport, ...do.ClientOption) any
	Serve   func(*Impl, ledger.Ledger) *do.Dispatcher
}

// Method holds the Go names of a method and of its parameters and results.
type Method struct {
	Name            string
	Params, Results []string
}

// Impl is what each method of a service calls.
type Impl struct {
	style style
	err   error
	runs  int

	received, returned values
}

// Run notes the arguments, and fills the results.
func (i *Impl) Run(params, results map[string]any) error {
	i.runs++
	i.received, i.returned = values{}, values{}
	for name, p := range params {
		i.received.read(identity(name), reflect.ValueOf(p).Elem())
	}
	for name, p := range results {
		filler{style: i.style, large: true}.fill(identity(name), reflect.ValueOf(p).Elem())
		i.returned.read(identity(name), reflect.ValueOf(p).Elem())
	}
	return i.err
}

// Main prints, as JSON, how each party of each case was harmed.
func Main(before, after map[string]*Service) {
	harms := map[string]map[string]string{}
	for name, old := range before {
		c := &comparison{old: old, now: after[name], harms: map[string]string{}}
		for c.method = range old.Methods {
			for _, c.style = range []style{full, sparse, zeroLeaves, zero} {
				c.probe()
			}
		}
		harms[name] = c.harms
	}
	json.NewEncoder(os.Stdout).Encode(harms)
}

type comparison struct {
	old, now *Service
	method   string
	style    style
	harms    map[string]string
}

func (c *comparison) harm(party string, err error) {
	if err != nil && c.harms[party] == "" {
		c.harms[party] = fmt.Sprintf("%s: %v", c.method, err)
	}
}

func (c *comparison) probe() {
	if c.now == nil {
		c.now = &Service{Serve: func(*Impl, ledger.Ledger) *do.Dispatcher { return nil }}
	}
	old, now := c.old, c.now
	if c.world().call(old, true, old).err != nil {
		return // a method with //do:key takes no empty key
	}
	c.harm("old callers", c.world().call(old, true, now).check())
	if c.lostReplies("old callers", old); c.world().curl(old) == 200 && c.world().curl(now) != 200 {
		c.harm("old callers", errors.New("a request without a key is refused"))
	}
	if _, kept := now.Methods[c.method]; !kept {
		return
	}
	if c.world().call(now, false, now).err == nil {
		c.harm("new callers", c.world().call(now, false, old).check())
		c.lostReplies("new callers", now)
	}
	c.repeat("")
	for name := range old.Errors {
		c.harm("old callers", c.failing(now, name).call(old, false, now).checkError(old, name))
		c.harm("new callers", c.failing(old, name).call(now, false, old).checkError(now, name))
		c.repeat(name)
	}
}

// lostReplies loses a call's first reply, and sends its retry to either version.
func (c *comparison) lostReplies(party string, stub *Service) {
	runsOnce := c.world().call(c.old, false, c.old, c.old).runs == 1 || c.world().call(stub, false, c.now, c.now).runs == 1
	for _, route := range [][]*Service{{c.old, c.now}, {c.now, c.old}} {
		if runsOnce && c.world().call(stub, false, route...).runs > 1 {
			c.harm(party, errors.New("a call ran twice"))
		}
	}
	if stub == c.old && c.world().call(stub, false, c.old, c.old).err == nil {
		c.harm(party, c.world().call(stub, false, c.now, c.now).err)
	}
}

// repeat makes a call before the deploy and again after it. That must end as it
// would have without the deploy.
func (c *comparison) repeat(failure string) {
	again := func(s *Service) outcome {
		w := c.failing(c.old, failure)
		w.call(c.old, false, c.old)
		return w.call(s, false, s)
	}
	switch was, is := again(c.old), again(c.now); {
	case was.runs > 1:
	case is.runs > 1:
		c.harm("stored outcomes", errors.New("a repeated call ran again"))
	case errors.Is(was.err, do.ErrReplayed):
		if !errors.Is(is.err, do.ErrReplayed) {
			c.harm("stored outcomes", fmt.Errorf("a repeated call got %v", is.err))
		}
	case failure != "":
		c.harm("stored outcomes", is.checkError(c.now, failure))
	default:
		c.harm("stored outcomes", is.check())
	}
}

// A world is one ledger, and one implementation behind both versions.
type world struct {
	*comparison
	impl  *Impl
	store ledger.Ledger
}

func (c *comparison) world() *world { return &world{c, &Impl{style: c.style}, ledger.NewMemory()} }

// failing returns a world whose method returns one of a version's errors, if it has it.
func (c *comparison) failing(s *Service, name string) *world {
	w := c.world()
	if w.impl.err = s.Errors[name]; isType(w.impl.err) {
		v := reflect.New(reflect.TypeOf(w.impl.err).Elem())
		filler{style: c.style, large: true}.fill("", v.Elem())
		w.impl.err = v.Interface().(error)
	}
	return w
}

func isType(err error) bool {
	return err != nil && reflect.TypeOf(err) != reflect.TypeOf(errors.New(""))
}

// route sends each attempt to the next server, and loses every reply but the last one's.
type route struct{ servers []*do.Dispatcher }

func (r *route) Send(ctx context.Context, a *do.Attempt) (*do.Reply, error) {
	if r.servers[0] == nil {
		return nil, do.NotSent(errors.New("no such service"))
	}
	reply := r.servers[0].Serve(ctx, a)
	if len(r.servers) == 1 || reply.Status == 412 { // a new ledger asks for a new stamp
		return reply, nil
	}
	r.servers = r.servers[1:]
	return nil, errors.New("the reply was lost")
}

// call calls the method with arguments that the old version could have sent too.
func (w *world) call(stub *Service, large bool, servers ...*Service) outcome {
	r := &route{}
	for _, s := range servers {
		r.servers = append(r.servers, s.Serve(w.impl, w.store))
	}
	o := outcome{sent: values{}, got: values{}}
	m := stub.Methods[w.method]
	client := stub.Client(do.NewTransport(r), do.MaxRetries(2), do.Backoff(time.Microsecond, time.Microsecond))
	fn := reflect.ValueOf(client).MethodByName(m.Name)
	in := []reflect.Value{reflect.ValueOf(do.WithKey(context.Background(), "chosen"))}
	known := w.oldArguments()
	for i, name := range m.Params {
		v := reflect.New(fn.Type().In(i + 1)).Elem()
		filler{w.style, large, known}.fill(identity(name), v)
		o.sent.read(identity(name), v)
		in = append(in, v)
	}
	out := fn.Call(in)
	for i, name := range m.Results {
		o.got.read(identity(name), out[i])
	}
	o.err, _ = out[len(out)-1].Interface().(error)
	o.Impl = *w.impl
	return o
}

// oldArguments returns every path that the old version's arguments have.
func (w *world) oldArguments() values {
	m, known := w.old.Methods[w.method], values{}
	fn := reflect.ValueOf(w.old.Client(do.NewTransport(&route{}))).MethodByName(m.Name)
	for i, name := range m.Params {
		v := reflect.New(fn.Type().In(i + 1)).Elem()
		filler{}.fill(identity(name), v)
		known.read(identity(name), v)
	}
	return known
}

// curl calls the method with no key and no arguments, and returns the status.
func (w *world) curl(s *Service) int {
	d := s.Serve(w.impl, w.store)
	if d == nil {
		return 404
	}
	request := httptest.NewRequest("POST", d.Path()+w.old.Methods[w.method].Name, strings.NewReader("{}"))
	request.Header.Set("Content-Type", "application/json")
	reply := httptest.NewRecorder()
	d.ServeHTTP(reply, request)
	return reply.Code
}

type outcome struct {
	Impl
	sent, got values
	err       error
}

// check fails unless every value arrived, in each direction.
func (o outcome) check() error {
	return errors.Join(o.err, o.sent.arrivedAs(o.received), o.returned.arrivedAs(o.got))
}

// checkError fails unless the caller can match the error, with its fields.
func (o outcome) checkError(stub *Service, name string) error {
	want := stub.Errors[name]
	switch {
	case o.Impl.err == nil || want == nil:
		return fmt.Errorf("one version lacks %s", name)
	case !isType(want) && errors.Is(o.err, want):
		return nil
	case isType(want):
		if target := reflect.New(reflect.TypeOf(want)); errors.As(o.err, target.Interface()) {
			sent, got := values{}, values{}
			sent.read("", reflect.ValueOf(o.Impl.err))
			got.read("", target.Elem())
			return sent.arrivedAs(got)
		}
	}
	return fmt.Errorf("%v does not match %s", o.err, name)
}
