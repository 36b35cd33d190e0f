//go:build go1.27 && goexperiment.jsonv2

package codec

import (
	"encoding/json/jsontext"
	"fmt"
	"testing"
)

// streamedID has only the methods that came with encoding/json/v2.
type streamedID int

func (id streamedID) MarshalJSONTo(e *jsontext.Encoder) error {
	return e.WriteToken(jsontext.String(fmt.Sprint("id-", int(id))))
}

func (id *streamedID) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	token, err := d.ReadToken()
	if err == nil && token.Kind() != 'n' {
		_, err = fmt.Sscanf(token.String(), "id-%d", (*int)(id))
	}
	return err
}

type appended struct{ N uint8 }

func (a appended) AppendText(out []byte) ([]byte, error) { return fmt.Append(out, a.N), nil }
func (a *appended) UnmarshalText(text []byte) error {
	_, err := fmt.Sscan(string(text), &a.N)
	return err
}

type extensible struct {
	ID   streamedID     `json:"id"`
	Base Base           `json:",embed"`
	More map[string]any `json:",embed"`
}

func init() {
	leafTypes = append(leafTypes, typesOf(new(streamedID), new(appended), new(extensible))...)
}

func TestMethodsAndOptionsOfJSONv2(t *testing.T) {
	sent := extensible{7, Base{1, "n"}, map[string]any{"x": 1.5}}
	for want, args := range map[string]any{
		`{"v":"id-7"}`:   &one[streamedID]{7},
		`{"v":["id-7"]}`: &one[[]streamedID]{[]streamedID{7}},
		`{"v":"7"}`:      &one[appended]{appended{7}},

		`{"v":{"id":"id-7","ID":1,"note":"n","x":1.5}}`: &one[extensible]{sent},
	} {
		if got, err := EncodeArgs(args); string(got) != want || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
	wantExact(t, streamedID(7))
	wantExact(t, sent)
	wantError(t, refusal(extensible{More: map[string]any{"NOTE": "x"}}), "field More: one of its members would arrive in the field Note")
	wantError(t, refusal(extensible{More: map[string]any{"x": "\xff"}}), "UTF-8")
	wantError(t, decodeAs[extensible](`{"note":"a","Note":"b"}`), "two members")
}
