package openapi

import (
	"bytes"
	"encoding/json"
)

// The types in this file are the parts of OpenAPI 3.1 that dogen writes.

type document struct {
	OpenAPI    string            `json:"openapi"`
	Info       info              `json:"info"`
	Servers    []server          `json:"servers,omitempty"`
	Tags       []tag             `json:"tags"`
	Paths      ordered[pathItem] `json:"paths"`
	Components struct {
		Schemas   map[string]*schema   `json:"schemas"`
		Responses map[string]*response `json:"responses"`
		Headers   map[string]header    `json:"headers"`
	} `json:"components"`
}

type info struct {
	Title   string `json:"title"`
	Version string `json:"version"`
}

type server struct {
	URL string `json:"url"`
}

type tag struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
}

type pathItem struct {
	Post operation `json:"post"`
}

type operation struct {
	ID          string            `json:"operationId"`
	Tags        []string          `json:"tags"`
	Description string            `json:"description"`
	Deprecated  bool              `json:"deprecated,omitempty"`
	Policy      policyExtension   `json:"x-dogen-policy"`
	Parameters  []header          `json:"parameters"`
	RequestBody requestBody       `json:"requestBody"`
	Responses   map[int]*response `json:"responses"`
}

type policyExtension struct {
	MaxRetries       int     `json:"maxRetries"`
	TimeoutMs        float64 `json:"timeoutMs"`
	BackoffMs        float64 `json:"backoffMs"`
	MaxBackoffMs     float64 `json:"maxBackoffMs"`
	AttemptTimeoutMs float64 `json:"attemptTimeoutMs,omitempty"`
	Replay           string  `json:"replay"`
	Retryable        bool    `json:"retryable"`
	Transactional    bool    `json:"transactional"`
	Key              string  `json:"key,omitempty"`
}

// header is a header of a reply, or with Name and In, of a request.
type header struct {
	Ref         string  `json:"$ref,omitempty"`
	Name        string  `json:"name,omitempty"`
	In          string  `json:"in,omitempty"`
	Description string  `json:"description,omitempty"`
	Required    bool    `json:"required,omitempty"`
	Schema      *schema `json:"schema,omitempty"`
	Content     content `json:"content,omitempty"` // in place of Schema, for a value that is JSON
}

type requestBody struct {
	Required bool    `json:"required"`
	Content  content `json:"content"`
}

type response struct {
	Ref         *component[response] `json:"$ref,omitempty"`
	Description string               `json:"description,omitempty"`
	Headers     map[string]header    `json:"headers,omitempty"`
	Content     content              `json:"content,omitempty"`
}

// content holds a body's schema by its media type.
type content map[string]struct {
	Schema *schema `json:"schema"`
}

// schema is a JSON Schema. The zero value allows anything.
type schema struct {
	Ref         *component[schema] `json:"$ref,omitempty"`
	Description string             `json:"description,omitempty"`
	Deprecated  bool               `json:"deprecated,omitempty"`
	Type        kind               `json:"type,omitzero"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
	OneOf       []*schema          `json:"oneOf,omitempty"`

	Format   string   `json:"format,omitempty"`
	Minimum  *int64   `json:"minimum,omitempty"`
	Maximum  *int64   `json:"maximum,omitempty"`
	Enum     []string `json:"enum,omitempty"`
	Pattern  string   `json:"pattern,omitempty"`
	Encoding string   `json:"contentEncoding,omitempty"`

	Items    *schema `json:"items,omitempty"`
	MinItems *int64  `json:"minItems,omitempty"`
	MaxItems *int64  `json:"maxItems,omitempty"`

	Properties ordered[*schema] `json:"properties,omitempty"`
	Required   []string         `json:"required,omitempty"`
	Names      *schema          `json:"propertyNames,omitempty"`
	Others     json.Marshaler   `json:"additionalProperties,omitempty"` // a *schema, or noOthers
}

var noOthers = json.RawMessage("false")

func (s *schema) MarshalJSON() ([]byte, error) {
	type plain schema
	return encode((*plain)(s), "")
}

// add gives an object a member.
func (s *schema) add(name string, required bool, member *schema) {
	s.Properties = append(s.Properties, entry[*schema]{name, member})
	if required {
		s.Required = append(s.Required, name)
	}
}

// kind is a JSON type, and whether null may stand in its place.
type kind struct {
	name   string
	orNull bool
}

func (k kind) MarshalJSON() ([]byte, error) {
	if k.orNull {
		return json.Marshal([]string{k.name, "null"})
	}
	return json.Marshal(k.name)
}

var (
	nullKind    = kind{name: "null"}
	booleanKind = kind{name: "boolean"}
	integerKind = kind{name: "integer"}
	numberKind  = kind{name: "number"}
	stringKind  = kind{name: "string"}
	arrayKind   = kind{name: "array"}
	objectKind  = kind{name: "object"}
)

// ordered is a JSON object whose members keep the order of the source.
type ordered[V any] []entry[V]

type entry[V any] struct {
	name  string
	value V
}

func (o ordered[V]) MarshalJSON() ([]byte, error) {
	members := make([][]byte, len(o))
	for i, e := range o {
		member, err := encode(map[string]V{e.name: e.value}, "")
		if err != nil {
			return nil, err
		}
		members[i] = member[len("{") : len(member)-len("}\n")]
	}
	return append(append([]byte("{"), bytes.Join(members, []byte(","))...), '}'), nil
}

// encode leaves <, > and & as they are, since people read the document too.
func encode[V any](value V, indent string) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	err := encoder.Encode(value)
	return out.Bytes(), err
}
