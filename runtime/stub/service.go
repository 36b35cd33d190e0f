// Package stub is what dogen's generated code calls. Programs do not import it
// themselves: they use the generated constructors and package do.
package stub

import (
	"database/sql"
	"reflect"
	"time"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/service"
)

// Every generated file that this runtime can serve names one of these constants. A
// file that needs a newer runtime names a later one, and does not compile.
const (
	Version1 = true
	Version2 = true // adds settlers and streams
)

// A Service describes an annotated interface.
type Service struct {
	// Name is the name on the wire.
	Name    string
	Methods []Method
	// Errors lists the declared errors. It is called when an error crosses the
	// wire, since a sentinel may be assigned in an init function.
	Errors func() []Error
}

// A Method is a method's name and its whole policy.
type Method struct {
	Name           string
	MaxRetries     int
	Timeout        time.Duration
	Backoff        time.Duration
	MaxBackoff     time.Duration
	AttemptTimeout time.Duration
	Retryable      bool
	ReplayResult   bool
	Transactional  bool
	// Key is the path that //do:key names, such as "in.OrderID".
	Key string
	// RejectUnknown stands for unknown=reject.
	RejectUnknown bool
	// Isolation is the level of a transactional method.
	Isolation sql.IsolationLevel
	// StreamIn and StreamOut say that a parameter, and a result, is a stream.
	StreamIn, StreamOut bool
}

// An Error is a declared error.
type Error struct{ declaration callerr.Declaration }

// Sentinel declares an error variable under its name on the wire.
func Sentinel(name string, err error) Error {
	return Error{callerr.Declaration{Name: name, Sentinel: err}}
}

// ErrorType declares an error type under its name on the wire. Pointers to E
// are declared with it.
func ErrorType[E error](name string) Error {
	return Error{callerr.Declaration{Name: name, Type: reflect.TypeFor[E]()}}
}

func (s Service) erase() *service.Service {
	methods := make(map[string]*service.Method, len(s.Methods))
	for _, m := range s.Methods {
		methods[m.Name] = &service.Method{Name: m.Name, Key: m.Key, StreamIn: m.StreamIn, StreamOut: m.StreamOut, Policy: policy.Policy{
			MaxRetries:     m.MaxRetries,
			Timeout:        m.Timeout,
			Backoff:        m.Backoff,
			MaxBackoff:     m.MaxBackoff,
			AttemptTimeout: m.AttemptTimeout,
			Retryable:      m.Retryable,
			ReplayResult:   m.ReplayResult || m.Transactional || m.Key != "",
			Transactional:  m.Transactional,
			Isolation:      m.Isolation,
			RejectUnknown:  m.RejectUnknown,
		}}
	}
	return &service.Service{Name: s.Name, Methods: methods, Errors: s.declarations}
}

func (s Service) declarations() (declarations []callerr.Declaration) {
	if s.Errors != nil {
		for _, e := range s.Errors() {
			declarations = append(declarations, e.declaration)
		}
	}
	return declarations
}
