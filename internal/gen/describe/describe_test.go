package describe_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/dogen/dogen/internal/gen/describe"
	"github.com/dogen/dogen/internal/gen/shape"
	"github.com/dogen/dogen/parser"
)

const shop = `package shop

import (
	"context"
	"io/fs"
	"time"
)

//do:retry
//do:object
//do:errors fs.PathError
type Shop interface {
	//do:key order.Base.ID
	Pay(ctx context.Context, order *Order) (total int32, fee uint8, err error)
}

type Base struct {
	ID uint16 'json:"id"'
}

// Order is what is paid for.
type Order struct {
	*Base
	// Cents is the price.
	Cents  int64     'json:"cents,string"'
	Parent *Order    'json:"parent,omitempty"'
	At     time.Time 'json:"at,omitempty"'
	Counts map[int8][2]float32 'json:"counts,omitzero"'
	Data   []byte
	Code   Code
}

type Code struct{ c chan int }

func (Code) MarshalText() ([]byte, error) { return nil, nil }
func (*Code) UnmarshalText([]byte) error  { return nil }
`

func apiOf(t *testing.T, source string) *shape.API {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{"go.mod": "module example.com/shop\n\ngo 1.24\n", "shop.go": strings.ReplaceAll(source, "'", "`")} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	program, err := parser.Load(t.Context(), parser.Config{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	if program.Diagnostics.Failed() {
		t.Fatal(program.Diagnostics)
	}
	api, err := describe.API(program)
	if err != nil {
		t.Fatal(err)
	}
	return api
}

func encode(t *testing.T, v any) string {
	t.Helper()
	text, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestShapeOfAService(t *testing.T) {
	api := apiOf(t, shop)
	const orderID, codeID = "example.com/shop.Order", "example.com/shop.Code"
	order := &shape.Type{Kind: shape.Pointer, Elem: &shape.Type{Kind: shape.Named, ID: orderID}}
	id, text := &shape.Type{Kind: shape.Uint, Bits: 16}, &shape.Type{Kind: shape.Text, ID: codeID}
	service := api.Services[0]
	pay := service.Methods[0]
	for name, c := range map[string]struct{ got, want any }{
		"object":     {service.Object, true},
		"replay":     {pay.Policy.ReplayResult, true},
		"parameters": {pay.Params, []shape.Value{{Name: "order", Type: order}}},
		"results": {pay.Results, []shape.Value{
			{Name: "result", Type: &shape.Type{Kind: shape.Int, Bits: 32}},
			{Name: "result2", Type: &shape.Type{Kind: shape.Uint, Bits: 8}},
		}},
		"key":       {pay.Key, shape.Key{Path: []string{"order", "id"}, Type: id}},
		"marshaler": {api.Types[codeID].Type, shape.Type{Kind: shape.Text, ID: codeID, Marshaler: text, Unmarshaler: text}},
		"cause":     {api.Resolve(service.Errors[0].Fields).Fields[2], shape.Field{Name: "Err", Type: &shape.Type{Kind: shape.Cause}}},
		"fields": {api.Types[orderID].Type.Fields, []shape.Field{
			{Name: "id", Type: id, ViaPointer: true},
			{Name: "cents", Type: &shape.Type{Kind: shape.Int, Bits: 64}, Quoted: true},
			{Name: "parent", Type: order, OmitEmpty: true},
			{Name: "at", Type: &shape.Type{Kind: shape.Time}},
			{Name: "counts", OmitZero: true, Type: &shape.Type{
				Kind: shape.Map, Key: &shape.Type{Kind: shape.Int, Bits: 8},
				Elem: &shape.Type{Kind: shape.Array, Len: 2, Elem: &shape.Type{Kind: shape.Float, Bits: 32}},
			}},
			{Name: "Data", Type: &shape.Type{Kind: shape.Bytes}},
			{Name: "Code", Type: &shape.Type{Kind: shape.Named, ID: codeID}},
		}},
	} {
		if got, want := encode(t, c.got), encode(t, c.want); got != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}

	cents := api.Types[orderID].Type.Fields[1].Source
	line := 1 + slices.IndexFunc(strings.Split(shop, "\n"), func(l string) bool { return strings.HasPrefix(l, "\tCents") })
	if cents.Name != "Cents" || cents.Doc != "Cents is the price.\n" || cents.Pos.Line != line || cents.Pos.Column != 2 {
		t.Errorf("the source of Cents is %+v", cents)
	}
	if doc := service.Errors[0].Source.Doc; !strings.HasPrefix(doc, "PathError ") {
		t.Errorf("the comment of an imported error is %q", doc)
	}
}

func TestSourceIsKeptApartFromTheWire(t *testing.T) {
	before := apiOf(t, shop)
	tidied := apiOf(t, strings.NewReplacer("Cents", "Price", "total", "sum", "// Order is", "\n\n// An Order is").Replace(shop))
	if reflect.DeepEqual(before.Types, tidied.Types) || encode(t, before) != encode(t, tidied) {
		t.Error("new Go names, comments and positions must change each Source, and nothing else")
	}
	if narrowed := apiOf(t, strings.Replace(shop, "int64", "int32", 1)); encode(t, before) == encode(t, narrowed) {
		t.Error("a narrower integer changed nothing")
	}
}
