package dogrpc

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/dogen/dogen/runtime/ledger"
)

// maxSortDepth bounds the work on a request that is nested without end. Deeper
// messages stay as the library encodes them.
const maxSortDepth = 64

// fingerprint returns the digest of a request's canonical encoding. Digests are
// stored, so that encoding never changes: it is protobuf's, with each message's
// fields in the order of their numbers, and each map's entries in that of their bytes.
//
// A field that the server does not know sorts into the same place as at a server that
// does. So the replicas of a deploy agree, unless that field holds a map.
func fingerprint(request proto.Message) (ledger.Digest, error) {
	// Encoding afresh removes the sender's other choices, such as packing and padded
	// numbers. Deterministic makes that apply to fields that are decoded lazily, too.
	encoded, err := proto.MarshalOptions{Deterministic: true, AllowPartial: true}.Marshal(request)
	if err != nil {
		return ledger.Digest{}, err
	}
	sortFields(encoded, request.ProtoReflect().Descriptor(), maxSortDepth)
	sum := sha256.Sum256(encoded)
	return ledger.Digest(sum[:16]), nil
}

// A field is one value of a message, as it is encoded.
type field struct {
	number  protowire.Number
	inMap   bool
	encoded []byte // with its tag
}

func compareFields(a, b field) int {
	if a.number == b.number && a.inMap {
		return bytes.Compare(a.encoded, b.encoded)
	}
	return cmp.Compare(a.number, b.number)
}

// sortFields puts an encoded message into canonical order, in place. It leaves one that
// is malformed, which the value of an Any may be.
func sortFields(b []byte, md protoreflect.MessageDescriptor, depth int) {
	if md == nil || depth == 0 {
		return
	}
	var (
		fields = make([]field, 0, 16)
		inAny  protoreflect.MessageDescriptor
		isAny  = md.FullName() == "google.protobuf.Any"
	)
	for rest := b; len(rest) > 0; {
		number, kind, size := protowire.ConsumeField(rest)
		if size < 0 {
			return
		}
		f := field{number: number, encoded: rest[:size]}
		switch content := contentOf(f, kind); {
		case content == nil:
		case isAny && number == 1:
			if t, err := protoregistry.GlobalTypes.FindMessageByURL(string(content)); err == nil {
				inAny = t.Descriptor()
			}
		case isAny && number == 2:
			sortFields(content, inAny, depth-1)
		default:
			if fd := findField(md, number); fd != nil {
				f.inMap = fd.IsMap()
				sortFields(content, fd.Message(), depth-1)
			}
		}
		fields, rest = append(fields, f), rest[size:]
	}
	if slices.IsSortedFunc(fields, compareFields) {
		return
	}
	slices.SortStableFunc(fields, compareFields)
	sorted := make([]byte, 0, len(b))
	for _, f := range fields {
		sorted = append(sorted, f.encoded...)
	}
	copy(b, sorted)
}

// contentOf returns the bytes inside a field that could hold a message, or else nil.
func contentOf(f field, kind protowire.Type) (content []byte) {
	_, tag := protowire.ConsumeVarint(f.encoded)
	switch kind {
	case protowire.BytesType:
		content, _ = protowire.ConsumeBytes(f.encoded[tag:])
	case protowire.StartGroupType:
		content, _ = protowire.ConsumeGroup(f.number, f.encoded[tag:])
	}
	return content
}

func findField(md protoreflect.MessageDescriptor, number protowire.Number) protoreflect.FieldDescriptor {
	if fd := md.Fields().ByNumber(number); fd != nil {
		return fd
	}
	if extension, err := protoregistry.GlobalTypes.FindExtensionByNumber(md.FullName(), number); err == nil {
		return extension.TypeDescriptor()
	}
	return nil
}
