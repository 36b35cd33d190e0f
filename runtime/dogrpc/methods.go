package dogrpc

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/message"
)

// A method is what its descriptor and the options say of one gRPC method.
type method struct {
	observed, recorded message.Target
	descriptor         protoreflect.MethodDescriptor // nil if its file is not registered

	retryable, transactional bool
	keyField                 protoreflect.Name
}

const defaultKeyField = "request_id"

// describe reads the descriptor of a method with a name such as "/bank.Bank/Deposit".
func describe(fullName string) *method {
	service, name, _ := strings.Cut(strings.TrimPrefix(fullName, "/"), "/")
	m := &method{
		observed: message.Target{Service: service, Method: name},
		recorded: message.Target{Service: wire.GRPCPrefix + service, Method: name},
		keyField: defaultKeyField,
	}
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service + "." + name))
	m.descriptor, _ = found.(protoreflect.MethodDescriptor)
	m.retryable = m.declaredRetryable()
	return m
}

// declaredRetryable reports whether the .proto file gives m an idempotency_level.
func (m *method) declaredRetryable() bool {
	if m.descriptor == nil {
		return false
	}
	options, _ := m.descriptor.Options().(*descriptorpb.MethodOptions)
	return options.GetIdempotencyLevel() != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
}

func (m *method) setKeyField(name protoreflect.Name) error {
	if m.keyField = name; name != "" && !holdsKey(m.descriptor.Input().Fields().ByName(name)) {
		return fmt.Errorf("%s has no string field %q", m.descriptor.Input().FullName(), name)
	}
	return nil
}

func holdsKey(f protoreflect.FieldDescriptor) bool {
	return f != nil && f.Kind() == protoreflect.StringKind && !f.IsList()
}

// keyIn returns the key in a request, which is empty if it has none.
func (m *method) keyIn(request proto.Message) string {
	r := request.ProtoReflect()
	if f := r.Descriptor().Fields().ByName(m.keyField); holdsKey(f) && r.Has(f) {
		return r.Get(f).String()
	}
	return ""
}

// over returns p with what the method says of a second arrival.
func (m *method) over(p policy.Policy, keyInRequest bool) policy.Policy {
	p.Retryable, p.Transactional = m.retryable, m.transactional
	p.ReplayResult = !m.retryable || m.transactional || keyInRequest
	return p
}

// newReply returns a message to decode a stored reply into. If the reply's type is not
// known, it is one that keeps all its fields as unknown ones, and so encodes the same.
func (m *method) newReply() proto.Message {
	if m.descriptor != nil {
		if t, err := protoregistry.GlobalTypes.FindMessageByName(m.descriptor.Output().FullName()); err == nil {
			return t.New().Interface()
		}
	}
	return new(emptypb.Empty)
}

// methods holds a *method for each full name that has been used.
type methods struct{ byName sync.Map }

func (ms *methods) get(fullName string) *method {
	m, ok := ms.byName.Load(fullName)
	if !ok {
		m, _ = ms.byName.LoadOrStore(fullName, describe(fullName))
	}
	return m.(*method)
}

// apply must come before the first call.
func (ms *methods) apply(o methodOption) (err error) {
	for _, name := range o.methods {
		switch m := ms.get(name); {
		case m.descriptor == nil || !strings.HasPrefix(name, "/"):
			err = errors.Join(err, fmt.Errorf("%q is not the full name of a method that this program links, such as /bank.Bank/Deposit", name))
		case m.descriptor.IsStreamingClient() || m.descriptor.IsStreamingServer():
			err = errors.Join(err, fmt.Errorf("%s is a stream, and only unary methods are intercepted", name))
		default:
			err = errors.Join(err, o.set(m))
		}
	}
	return err
}

// asMessage accepts what gRPC's own codec for protobuf does.
func asMessage(v any) (proto.Message, error) {
	switch v := v.(type) {
	case proto.Message:
		return v, nil
	case protoadapt.MessageV1:
		return protoadapt.MessageV2Of(v), nil
	}
	return nil, fmt.Errorf("a %T is not a protobuf message", v)
}
