package objects

// A Pin keeps an object from being closed as idle, without holding its turn.
type Pin[T any] struct {
	object *Object[T]
	closed func()
	call   Call // that had the turn before Yield
}

// Pin pins the named object, whose turn the caller has. If the object is closed all
// the same, closed is called, and must not block. Unpin must follow.
func (p *Pool[T]) Pin(name string, closed func()) *Pin[T] {
	p.mu.Lock()
	defer p.mu.Unlock()
	o := p.objects[name]
	if o.pins == nil {
		o.pins = map[*Pin[T]]struct{}{}
	}
	pin := &Pin[T]{object: o, closed: closed, call: o.call}
	o.pins[pin] = struct{}{}
	return pin
}

// Unpin lets the object become idle.
func (pin *Pin[T]) Unpin() {
	o := pin.object
	o.pool.mu.Lock()
	defer o.pool.mu.Unlock()
	o.pool.use(o)
	delete(o.pins, pin)
	o.pool.leave(o)
}

// Yield passes the turn on. Resume must follow.
func (pin *Pin[T]) Yield() { pin.object.Release() }

// Resume waits for the turn again. No limit turns it away, since its call is under way.
func (pin *Pin[T]) Resume() {
	o := pin.object
	o.pool.mu.Lock()
	o.pool.use(o)
	o.pool.mu.Unlock()
	o.turn <- struct{}{}
	o.pool.mu.Lock()
	defer o.pool.mu.Unlock()
	o.call = pin.call
}

func (o *Object[T]) tellPins() {
	o.pool.mu.Lock()
	defer o.pool.mu.Unlock()
	for pin := range o.pins {
		pin.closed()
	}
}
