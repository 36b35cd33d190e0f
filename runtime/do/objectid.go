package do

import (
	"fmt"
	"net/url"
	"strings"
)

// An ObjectID is an object's name together with its namespace. Generated
// namespaces make them. They are comparable, and can be stored or sent as text.
type ObjectID struct{ namespace, name string }

// Name returns the object's name, as its open function gets it.
func (id ObjectID) Name() string { return id.name }

// String returns the namespace, a slash, and the name escaped as in a URL. It is
// empty for the zero id.
func (id ObjectID) String() string {
	if id == (ObjectID{}) {
		return ""
	}
	return id.namespace + "/" + url.PathEscape(id.name)
}

// MarshalText returns what [ObjectID.String] does.
func (id ObjectID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads what [ObjectID.String] wrote.
func (id *ObjectID) UnmarshalText(text []byte) error {
	namespace, escaped, found := strings.Cut(string(text), "/")
	name, err := url.PathUnescape(escaped)
	if err != nil || len(text) > 0 && (!found || namespace == "") {
		return fmt.Errorf("%.100q is not an object id, such as cart.Cart/ann", text)
	}
	*id = ObjectID{namespace, name}
	return nil
}
