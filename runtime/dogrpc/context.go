package dogrpc

import (
	"context"
	"slices"
	"sync"

	"google.golang.org/grpc/metadata"
)

// A servedContext is the context of a call that is being served. Its metadata lacks the
// call's key, which would become that of every call that the metadata is passed on to.
type servedContext struct {
	context.Context
	exchange *exchange

	once     sync.Once // few methods read their metadata, and a copy is costly
	incoming any
}

// Value implements [context.Context].
func (c *servedContext) Value(key any) any {
	switch key {
	case claimant{}:
		return c.exchange
	case incomingKey:
		c.once.Do(func() { c.incoming = c.withoutIncomingKey().Value(key) })
		return c.incoming
	case outgoingKey:
		return c.withoutOutgoingKey().Value(key)
	}
	return c.Context.Value(key)
}

// String keeps the metadata out of a printed context.
func (c *servedContext) String() string { return "dogrpc's context" }

func (c *servedContext) withoutIncomingKey() context.Context {
	md, ok := metadata.FromIncomingContext(c.Context)
	if !ok {
		return c.Context
	}
	delete(md, mdAttempt)
	delete(md, mdKey)
	return metadata.NewIncomingContext(c.Context, md)
}

// withoutOutgoingKey removes what an earlier interceptor has copied from the incoming metadata.
func (c *servedContext) withoutOutgoingKey() context.Context {
	md, ok := metadata.FromOutgoingContext(c.Context)
	if !ok {
		return c.Context
	}
	for _, name := range [...]string{mdAttempt, mdKey} {
		own := metadata.ValueFromIncomingContext(c.Context, name)
		if md[name] = slices.DeleteFunc(md[name], func(v string) bool { return slices.Contains(own, v) }); len(md[name]) == 0 {
			delete(md, name)
		}
	}
	return metadata.NewOutgoingContext(c.Context, md)
}

// The context keys of package metadata, which does not export them.
var incomingKey, outgoingKey = keyReadBy(metadata.FromIncomingContext), keyReadBy(metadata.FromOutgoingContext)

func keyReadBy(read func(context.Context) (metadata.MD, bool)) any {
	probe := &keyProbe{Context: context.Background()}
	read(probe)
	return probe.key
}

// A keyProbe is an empty context that notes the key which it is asked for.
type keyProbe struct {
	context.Context
	key any
}

// Value implements [context.Context].
func (p *keyProbe) Value(key any) any {
	p.key = key
	return nil
}
