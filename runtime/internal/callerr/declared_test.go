package callerr

import (
	"encoding/json"
	"errors"
	"reflect"
	"testing"
)

type privateError struct {
	Shown error
	Kept  error `json:"-"`
}

func (privateError) Error() string { return "failed" }

func TestACauseThatJSONSkipsStaysBehind(t *testing.T) {
	declared, _ := Describe(privateError{errors.New("shown"), errors.New("kept")}, []Declaration{{Name: "E", Type: reflect.TypeFor[privateError]()}})
	if got, _ := json.Marshal(declared); string(got) != `[{"name":"E","fields":{"Shown":null},"causes":{"Shown":"shown"}}]` {
		t.Errorf("got %s", got)
	}
}
