// Package objects keeps the named objects of one dispatcher: it gives out turns,
// one at a time for each name, and closes what is idle.
package objects

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// Limits bound a pool.
type Limits struct {
	Open  int           // objects that are open or in use
	Idle  time.Duration // until an unused object is closed
	Age   time.Duration // until an object is opened afresh, however busy; zero for never
	Queue int           // calls that wait for one object
	Wait  time.Duration // how long each of them waits
}

// ErrBusy is wrapped by the error of a call that a limit turned away.
var ErrBusy = errors.New("busy")

// A Pool holds objects whose open form is a T.
type Pool[T any] struct {
	limits Limits
	close  func(T)

	mu      sync.Mutex
	objects map[string]*Object[T]
	idle    list.List // of the open objects without users, oldest first
	timer   *time.Timer
	closing int        // objects that are being closed for being idle
	closed  *sync.Cond // signals that closing fell
}

// An Object may be used by whoever has its turn.
type Object[T any] struct {
	value  T
	isOpen bool
	opened time.Time

	pool      *Pool[T]
	name      string
	turn      chan struct{} // full while someone has the turn; a channel queues fairly
	users     int           // who have the turn or wait for it
	call      Call          // that has the turn
	passed    chan struct{} // closed when the turn passes on; nil if nobody has asked
	pins      map[*Pin[T]]struct{}
	idleSince time.Time
	inIdle    *list.Element
}

// NewPool returns an empty pool. The close function must not panic.
func NewPool[T any](limits Limits, closeObject func(T)) *Pool[T] {
	p := &Pool[T]{limits: limits, close: closeObject, objects: map[string]*Object[T]{}}
	p.closed = sync.NewCond(&p.mu)
	return p
}

// A Call tells one call from all others, and is the same for its duplicates.
type Call [2][16]byte

// Serving returns nil unless the call has the named object's turn. Then it returns
// a channel that is closed when the turn passes on.
func (p *Pool[T]) Serving(name string, call Call) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	o := p.objects[name]
	if o == nil || o.call != call {
		return nil
	}
	if o.passed == nil {
		o.passed = make(chan struct{})
	}
	return o.passed
}

// Acquire waits for the turn of the named object. Release must follow.
func (p *Pool[T]) Acquire(ctx context.Context, name string, call Call) (*Object[T], error) {
	o, err := p.await(ctx, name)
	if err == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		o.call = call
	}
	return o, err
}

func (p *Pool[T]) await(ctx context.Context, name string) (*Object[T], error) {
	o, err := p.join(name)
	if err != nil {
		return nil, err
	}
	select {
	case o.turn <- struct{}{}:
		return o, nil
	default:
	}
	timer := time.NewTimer(p.limits.Wait)
	defer timer.Stop()
	select {
	case o.turn <- struct{}{}:
		return o, nil
	case <-timer.C:
		err = fmt.Errorf("the object was %w for %v", ErrBusy, p.limits.Wait)
	case <-ctx.Done():
		err = ctx.Err()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.leave(o)
	return nil, err
}

func (p *Pool[T]) join(name string) (*Object[T], error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.objects[name] == nil && len(p.objects) >= p.limits.Open {
		if p.idle.Len() == 0 {
			return nil, fmt.Errorf("all %d open objects are %w", p.limits.Open, ErrBusy)
		}
		p.closeOldest()
	}
	o := p.objects[name]
	if o == nil {
		o = &Object[T]{pool: p, name: name, turn: make(chan struct{}, 1)}
		p.objects[name] = o
	}
	if o.users > p.limits.Queue {
		return nil, fmt.Errorf("the object is %w, and %d calls wait for it", ErrBusy, p.limits.Queue)
	}
	p.use(o)
	return o, nil
}

func (p *Pool[T]) use(o *Object[T]) {
	o.users++
	if o.inIdle != nil {
		p.idle.Remove(o.inIdle)
		o.inIdle = nil
	}
}

func (p *Pool[T]) leave(o *Object[T]) {
	if o.users--; o.users > 0 || len(o.pins) > 0 {
		return
	}
	if !o.isOpen {
		delete(p.objects, o.name)
		return
	}
	o.idleSince, o.inIdle = time.Now(), p.idle.PushBack(o)
	if p.timer == nil {
		p.timer = time.AfterFunc(p.limits.Idle, p.closeIdle)
	}
}

// closeOldest closes the object that has been idle longest. It unlocks the pool
// meanwhile and holds the object's turn, so that no name is ever open twice.
func (p *Pool[T]) closeOldest() {
	o := p.idle.Front().Value.(*Object[T])
	p.use(o)
	o.turn <- struct{}{}
	p.closing++
	p.mu.Unlock()
	o.Close()
	p.mu.Lock()
	p.closing--
	p.closed.Broadcast()
	<-o.turn
	p.leave(o)
}

func (p *Pool[T]) closeIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.idle.Len() > 0 {
		if left := p.limits.Idle - time.Since(p.idle.Front().Value.(*Object[T]).idleSince); left > 0 {
			p.timer.Reset(left)
			return
		}
		p.closeOldest()
	}
	p.timer = nil
}

// CloseAll closes every object. No call may be using one. If ctx ends first it
// returns its error, and the closing goes on.
func (p *Pool[T]) CloseAll(ctx context.Context) error {
	p.mu.Lock()
	open := len(p.objects)
	p.mu.Unlock()
	if open == 0 {
		p.closeAll()
		return nil
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		p.closeAll()
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *Pool[T]) closeAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.idle.Len() > 0 {
		p.closeOldest()
	}
	for p.closing > 0 {
		p.closed.Wait()
	}
	if p.timer != nil && p.timer.Stop() {
		p.timer = nil
	}
}

// Open returns the object's value, calling open if it is closed or too old. After
// an error or a panic it is closed.
func (o *Object[T]) Open(open func() (T, error)) (T, error) {
	if limit := o.pool.limits.Age; limit > 0 && time.Since(o.opened) >= limit {
		o.Close()
	}
	if !o.isOpen {
		o.opened = time.Now() // it may miss whatever commits from here on
		value, err := open()
		if err != nil {
			return value, err
		}
		o.value, o.isOpen = value, true
	}
	return o.value, nil
}

// Close closes the object if it is open.
func (o *Object[T]) Close() {
	if o.isOpen {
		var zero T
		value := o.value
		o.value, o.isOpen = zero, false
		o.tellPins()
		o.pool.close(value)
	}
}

// Release passes the turn on.
func (o *Object[T]) Release() {
	o.pool.mu.Lock()
	defer o.pool.mu.Unlock()
	if o.passed != nil {
		close(o.passed)
	}
	o.call, o.passed = Call{}, nil
	<-o.turn
	o.pool.leave(o)
}
