package codec

import (
	"errors"
	"fmt"
	"strings"
)

var (
	errInvalidUTF8   = errors.New("the text is not valid UTF-8, which JSON would alter; use []byte")
	errTooDeep       = fmt.Errorf("the JSON is nested more than %d deep", MaxDepth)
	errCycle         = fmt.Errorf("the value has a cycle, or is nested more than %d deep", MaxDepth)
	errUnknownParam  = errors.New("unknown parameter")
	errUnknownMember = errors.New("unknown field")
)

// IsUnknownMember reports whether [DecodeArgs] failed on a parameter or a member
// that the arguments do not have. encoding/json has no type for its error.
func IsUnknownMember(err error) bool {
	return errors.Is(err, errUnknownParam) || errors.Is(err, errUnknownMember) || strings.Contains(err.Error(), "json: unknown field ")
}

func twoMembers(name []byte) error { return fmt.Errorf("the JSON has two members named %.64q", name) }

// A fieldError is a fault at a path of fields.
type fieldError struct {
	path string
	err  error
}

func (e *fieldError) Error() string { return "field " + e.path + ": " + e.err.Error() }
func (e *fieldError) Unwrap() error { return e.err }

func inField(name string, err error) error {
	if errors.Is(err, errTooDeep) || errors.Is(err, errCycle) {
		return err
	}
	if inner, ok := err.(*fieldError); ok { //nolint:errorlint // One that is wrapped is from another value.
		return &fieldError{name + "." + inner.path, inner.err}
	}
	return &fieldError{name, err}
}
