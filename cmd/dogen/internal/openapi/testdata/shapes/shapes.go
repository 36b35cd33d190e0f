// Package shapes has a method for each rule of encoding/json.
package shapes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/netip"
	"strconv"
	"strings"
	"time"

	billing "github.com/dogen/dogen/cmd/dogen/internal/openapi/testdata/shapes/billing/models"
	shipping "github.com/dogen/dogen/cmd/dogen/internal/openapi/testdata/shapes/shipping/models"
)

// ErrClosed says that the shop is <b>closed</b>, */ and *stays* so.
var ErrClosed = errors.New("closed")

// LimitError has a field and a cause.
type LimitError struct {
	Limit int64 `json:"limit"`
	Err   error
}

func (e *LimitError) Error() string { return fmt.Sprint(e.Limit, e.Err) }

// Codes is an error that is no struct.
type Codes []uint16

func (c Codes) Error() string { return "codes" }

// Shapes returns what it is sent.
//
//do:retry
//do:errors fs.ErrNotExist context.Canceled
type Shapes interface {
	// Scalars has a comment of two paragraphs.
	//
	// Deprecated: this is the second.
	Scalars(ctx context.Context, in Scalars) (out Scalars, ok bool, err error)

	//do:retryable
	Nils(ctx context.Context, in *Nils) (*Nils, error)

	//do:retry replay=result maxRetries=8 timeout=30s backoff=1500us attemptTimeout=2s
	Tags(ctx context.Context, in Tags) (Tags, error)

	//do:retryable
	//do:retry replay=result
	Embedding(ctx context.Context, in Embedding) (Embedding, error)

	Marshalers(ctx context.Context, in Marshalers) (Marshalers, error)

	Recursive(context.Context, Node, Tree) (Node, Tree, error)

	Generic(ctx context.Context, a Page[Level], b ...Page[[]*billing.User]) (Page[billing.User], Page[shipping.User], error)

	//do:key payer.IBAN
	Namesakes(ctx context.Context, payer billing.User, receiver shipping.User) (billing.User, shipping.User, error)

	//do:transactional
	Größe(ctx context.Context) error
}

// Store is generic, and served as objects.
//
//do:object
//do:name shop.v2.Store
type Store[V any] interface {
	Put(ctx context.Context, value V) (Page[V], error)
}

type Scalars struct {
	Bool    bool
	Int8    int8
	Int16   int16
	Rune    rune
	Int     int
	Byte    byte
	Uint16  uint16
	Uint32  uint32
	Uint64  uint64
	Float32 float32
	Float64 float64
	Alias   Text
	Array   [2]byte
	Inline  []struct {
		A, B string // Both are described.
	}
}

type Text = string

type Nils struct {
	Pointer **int
	Bytes   []byte
	Slice   []*string
	Named   Codes
	ByInt   map[int]bool
	ByUint  map[uint8]bool
	ByLevel map[Level]bool
	Any     any
}

type Tags struct {
	Renamed   int           `json:"re-named"`
	Dash      int           `json:"-,"`
	Empty     *int          `json:",omitempty"`
	List      []int         `json:",omitempty"`
	NeverGone billing.User  `json:",omitempty"`
	Zero      time.Time     `json:",omitzero"`
	Int       int64         `json:",string"`
	Pointer   *uint         `json:",string"`
	Bool      *bool         `json:",string"`
	Float     float64       `json:",string"`
	String    string        `json:",string"`
	Number    json.Number   `json:",string"`
	Duration  time.Duration `json:",string"`
	Ignored   []int         `json:",string"`
	Skipped   int           `json:"-"`
}

type Embedding struct {
	base
	*Optional
	billing.User `json:"user"`
	Level2
	Shadowed string
}

type base struct {
	// ID is promoted.
	ID       int
	Shadowed int
	Rival    int
}

type Optional struct{ Note, Rival string }

type Level2 int

type Marshalers struct {
	Time     time.Time
	Duration time.Duration
	Big      *big.Int
	Number   json.Number
	Raw      json.RawMessage
	Addr     netip.Addr
	Level    Level
	Levels   []Level
	Money    *Money
	Promoted Stamp
	Lenient  Lenient
}

// Level is a byte that travels as text.
type Level uint8

func (l Level) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "L%d", uint8(l)), nil }

func (l *Level) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(strings.TrimPrefix(string(text), "L"))
	*l = Level(n)
	return err
}

// Money is an array of its cents.
type Money struct{ Cents int }

func (m *Money) MarshalJSON() ([]byte, error) { return json.Marshal([]int{m.Cents}) }

func (m *Money) UnmarshalJSON(text []byte) error { return json.Unmarshal(text, &[]*int{&m.Cents}) }

type Stamp struct{ time.Time }

// Lenient only decodes itself.
type Lenient struct{ N int }

func (l *Lenient) UnmarshalJSON([]byte) error { return nil }

type Node struct {
	Next     *Node
	Children []Node
}

type Tree map[string]Tree

// Page is some of a list.
type Page[T any] struct {
	// Items are in order.
	Items []T
}
