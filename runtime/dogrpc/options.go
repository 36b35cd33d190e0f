package dogrpc

import (
	"errors"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/server"
)

// A ServerOption configures [UnaryServerInterceptor]. Every [MethodOption] is one, and
// so is every [do.ServerOption] but those for named objects.
type ServerOption interface{ do.ServerOption }

// A ClientOption configures [UnaryClientInterceptor]. Every [MethodOption],
// [do.ClientOption] and [do.TransportOption] is one.
type ClientOption interface{ do.RoundTripperOption }

// A MethodOption overrides what a .proto file says of some methods. It names them as
// the generated constants do, such as Bank_Deposit_FullMethodName. Give the same ones
// to the server and to its clients.
type MethodOption interface {
	ServerOption
	ClientOption
}

// The options of this package embed these, which lets them stand in one list with
// those of package do. The interceptors tell them apart by type, and apply neither.
var (
	notForDispatchers = server.OptionFunc(func(c *server.Config) {
		c.Check(errors.New("an option of package dogrpc is only for its interceptors"))
	})
	noHosts = do.DeduplicatingHosts()
)

type deduplicating struct{ do.RoundTripperOption }

// Deduplicating declares that every server behind the client's target has
// [UnaryServerInterceptor], and that they share one ledger. Only then is a call in
// doubt retried, unless its method is retryable, and only then can it be settled.
func Deduplicating() ClientOption { return deduplicating{noHosts} }

type methodOption struct {
	server.OptionFunc
	do.RoundTripperOption
	methods []string
	set     func(*method) error
}

func forMethods(methods []string, set func(*method) error) MethodOption {
	return methodOption{notForDispatchers, noHosts, methods, set}
}

// Retryable says that running these methods twice is harmless, as an idempotency_level
// does. Their calls are not recorded, unless the request has a key field that is set.
func Retryable(methods ...string) MethodOption {
	return forMethods(methods, func(m *method) error {
		m.retryable = true
		return nil
	})
}

// NotRetryable makes these methods run at most once for each call, whatever their
// idempotency_level says.
func NotRetryable(methods ...string) MethodOption {
	return forMethods(methods, func(m *method) error {
		m.retryable = false
		return nil
	})
}

// Transactional runs these methods in the transaction that records their outcome, as
// //do:transactional does. They get it from ledger.Tx, even if the call has no key.
// The server's ledger must be a ledger.Transactor.
func Transactional(methods ...string) MethodOption {
	return forMethods(methods, func(m *method) error {
		m.transactional = true
		return nil
	})
}

// KeyField names the string field of these methods' requests that holds a chosen key,
// in place of request_id. With "" they have none, which is right if their request_id
// means something else, such as a trace's ID.
func KeyField(field string, methods ...string) MethodOption {
	return forMethods(methods, func(m *method) error { return m.setKeyField(protoreflect.Name(field)) })
}
