package dogrpc

import (
	"encoding/hex"
	"slices"
	"strconv"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/dogen/dogen/examples/grpc/bankpb"
)

// digestOf returns the fingerprint of the message that these fields decode to.
func digestOf(t *testing.T, into proto.Message, fields ...[]byte) string {
	t.Helper()
	if err := proto.Unmarshal(slices.Concat(fields...), into); err != nil {
		t.Fatal(err)
	}
	digest, err := fingerprint(into)
	if err != nil {
		t.Fatal(err)
	}
	return hex.EncodeToString(digest[:])
}

func bytesField(number protowire.Number, content ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(content...))
}

func TestAFingerprintIgnoresHowTheRequestWasEncoded(t *testing.T) {
	account, cents, paddedCents := []byte("\x0a\x03ann"), []byte("\x10\x05"), []byte("\x10\x85\x00")
	const want = "b37626c0d222aa4d4ee4ef403684f7e3" // of the account and then the cents, by sha256sum
	for name, got := range map[string]string{
		"in order":          digestOf(t, new(bankpb.DepositRequest), account, cents),
		"reversed":          digestOf(t, new(bankpb.DepositRequest), cents, account),
		"a padded number":   digestOf(t, new(bankpb.DepositRequest), account, paddedCents),
		"an empty default":  digestOf(t, new(bankpb.DepositRequest), bytesField(3), account, cents),
		"a dynamic message": digestOf(t, dynamicpb.NewMessage(new(bankpb.DepositRequest).ProtoReflect().Descriptor()), cents, account),
		"one field unknown": digestOf(t, new(bankpb.GetAccountRequest), cents, account),
		"both unknown":      digestOf(t, new(emptypb.Empty), cents, account),
	} {
		if got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	if digestOf(t, new(bankpb.GetAccountRequest), account) == want {
		t.Error("an unknown field does not count")
	}
}

func TestAFingerprintIgnoresTheOrderOfAMapAndNotOfAList(t *testing.T) {
	var entries, values [][]byte
	for n := range 30 {
		value := bytesField(3, []byte(strconv.Itoa(n)))
		entries = append(entries, bytesField(1, bytesField(1, []byte(strconv.Itoa(n))), bytesField(2, value)))
		values = append(values, bytesField(1, value))
	}
	digests := func() [3]string {
		return [3]string{
			digestOf(t, new(structpb.Value), bytesField(5, entries...)),
			digestOf(t, new(anypb.Any), bytesField(1, []byte("type.googleapis.com/google.protobuf.Struct")), bytesField(2, entries...)),
			digestOf(t, new(structpb.ListValue), values...),
		}
	}
	forwards := digests()
	slices.Reverse(entries)
	slices.Reverse(values)
	if backwards := digests(); backwards[0] != forwards[0] || backwards[1] != forwards[1] || backwards[2] == forwards[2] {
		t.Errorf("a map, a map in an Any, and a list give %v forwards and %v backwards", forwards, backwards)
	}
}

func TestAMalformedAnyHasAFingerprint(t *testing.T) {
	url := bytesField(1, []byte("type.googleapis.com/google.protobuf.Struct"))
	if digestOf(t, new(anypb.Any), url, bytesField(2, []byte("\x0a\x7f"))) == digestOf(t, new(anypb.Any), url, bytesField(2, []byte("\x0a\x7e"))) {
		t.Error("two values have one fingerprint")
	}
}
