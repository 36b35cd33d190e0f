package typescript

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dogen/dogen/internal/gen/shape"
	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/internal/shared/wire"
)

// service is an interface as the template needs it.
type service struct {
	WireName, Doc                     string
	Client, Settler, ErrorsType, Spec string
	Namespace                         string // "" unless it has objects
	Settles                           bool   // some method is not retryable
	Methods                           []method
	Errors                            []declaration
}

type method struct {
	Name, WireName, Doc     string
	Params, Arguments       string // of the client's method, and of the call that it makes
	Result, Settled         string
	Policy                  policy.Policy
	Key                     string // the path of //do:key, as an array
	WireParams, WireResults string
}

func (w *writer) service(s shape.Service, stem string) service {
	out := service{
		WireName: s.Name, Doc: s.Source.Doc,
		Client: stem + "Client", Settler: stem + "Settler", ErrorsType: stem + "Errors", Spec: "spec" + stem,
	}
	if s.Object {
		out.Namespace = stem + "Namespace"
	}
	for i, name := range methodNames(s.Methods) {
		out.Methods = append(out.Methods, w.method(s.Methods[i], name))
		out.Settles = out.Settles || !s.Methods[i].Policy.Retryable
	}
	errs := slices.Clone(s.Errors)
	for _, name := range []string{wire.ErrorCanceled, wire.ErrorDeadlineExceeded} {
		if !slices.ContainsFunc(errs, func(e shape.Error) bool { return e.Name == name }) {
			errs = append(errs, shape.Error{Name: name})
		}
	}
	for _, e := range errs {
		var fields spelling
		if e.Fields != nil {
			fields = w.spell(e.Fields, "  ")
		}
		out.Errors = append(out.Errors, declaration{Name: e.Name, Doc: e.Source.Doc, Type: fields.typ, Wire: fields.wire})
	}
	return out
}

func (w *writer) method(m shape.Method, name string) method {
	out := method{Name: property(name), WireName: m.Name, Doc: methodDoc(m), Policy: m.Policy}
	var params, arguments, streams []string

	var types []string
	if types, out.WireParams = w.values(m.Params); len(types) == 0 {
		arguments = append(arguments, "{}")
	} else {
		for i, p := range m.Params {
			types[i] = property(p.Name) + ": " + types[i]
		}
		params, arguments = append(params, "args: { "+strings.Join(types, "; ")+" }"), append(arguments, "args")
	}
	if m.In != nil {
		params, streams = append(params, "upload: UploadBody"), append(streams, "upload")
	}
	options := "CallOptions"
	if m.Key != nil {
		options, out.Key = "KeyedCallOptions", w.keyPath(m)
	}
	params, arguments = append(params, "options?: "+options), append(arguments, "options")

	types, out.WireResults = w.values(m.Results)
	out.Settled = oneOrTuple(types)
	if m.Out != nil {
		out.Settled = "void" // no outcome with a stream is stored
		stream, item := "ReadableStream<Uint8Array>", ""
		if m.Out.Item != nil {
			s := w.spell(m.Out.Item, "  ")
			stream, item = "AsyncIterable<"+s.typ+">", ", item: "+s.wire
		}
		types = slices.Insert(types, m.Out.Index, stream)
		streams = append(streams, fmt.Sprintf("result: { index: %d%s }", m.Out.Index, item))
	}
	if m.Streams() {
		arguments = append(arguments, "withStreams({ "+strings.Join(streams, ", ")+" })")
	}
	out.Params, out.Arguments, out.Result = strings.Join(params, ", "), strings.Join(arguments, ", "), oneOrTuple(types)
	return out
}

// values returns the types of parameters or results, and their array of WireFields.
func (w *writer) values(values []shape.Value) (types []string, fields string) {
	var wires []string
	for _, v := range values {
		s := w.spell(v.Type, "  ")
		types, wires = append(types, s.typ), append(wires, fmt.Sprintf("[%s, %s]", quote(v.Name), s.wire))
	}
	return types, "[" + strings.Join(wires, ", ") + "]"
}

func oneOrTuple(types []string) string {
	switch len(types) {
	case 0:
		return "void"
	case 1:
		return types[0]
	}
	return "[" + strings.Join(types, ", ") + "]"
}

// keyPath returns the members that lead to a method's key. There are none if a type's own
// JSON methods hide the key. The client then sends a random one, and the server claims both.
func (w *writer) keyPath(m shape.Method) string {
	fields := make([]shape.Field, len(m.Params))
	for i, p := range m.Params {
		fields[i] = shape.Field{Name: p.Name, Type: p.Type}
	}
	var names []string
	for _, name := range m.Key.Path {
		i := slices.IndexFunc(fields, func(f shape.Field) bool { return f.Name == name })
		if i < 0 {
			return "[]"
		}
		t := w.api.Resolve(fields[i].Type)
		for t.Kind == shape.Pointer {
			t = w.api.Resolve(t.Elem)
		}
		if t = t.As(shape.Decoded); t.Kind != shape.Struct && t.Kind != m.Key.Type.Kind {
			return "[]"
		}
		fields, names = t.Fields, append(names, quote(name))
	}
	if m.Key.Opaque {
		return "[]"
	}
	return "[" + strings.Join(names, ", ") + "]"
}

// methodDoc is what the interface says of a method, and then what its policy means to a caller.
func methodDoc(m shape.Method) string {
	doc := fmt.Sprintf("It makes %s.\n%s", m.Policy.Attempts(), m.Policy.Guarantee())
	if m.Key != nil {
		doc += "\nIts idempotency key is " + strings.Join(m.Key.Path, ".") + "."
	}
	return strings.TrimSpace(strings.TrimSpace(m.Source.Doc) + "\n\n" + doc)
}
