// Package openapi describes annotated interfaces as an OpenAPI 3.1 document, so
// that programs in other languages can call their dispatchers.
package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/dogen/dogen/internal/gen/shape"
	"github.com/dogen/dogen/internal/shared/wire"
)

// Config holds what the source does not say.
type Config struct {
	Title   string // the services' names if empty
	Version string
	Servers []string // the URLs under which the dispatchers are mounted
}

// writer holds what the operations of one document share.
type writer struct {
	api       *shape.API
	schemas   components[schema]
	responses components[response]
}

// Write returns the JSON document for an API.
func Write(api *shape.API, cfg Config) ([]byte, error) {
	if err := checkServices(api.Services); err != nil {
		return nil, err
	}
	w := &writer{api: api, schemas: components[schema]{}, responses: components[response]{}}
	doc := document{OpenAPI: "3.1.0"}
	var names []string
	for _, s := range api.Services {
		names = append(names, s.Name)
		doc.Tags = append(doc.Tags, tag{s.Name, markdown(s.Source.Doc)})
		for _, m := range s.Methods {
			path := "/" + url.PathEscape(s.Name) + "/" + url.PathEscape(m.Name)
			if m.Streams() {
				doc.Paths = append(doc.Paths, entry[pathItem]{path + wire.StreamSuffix, pathItem{w.streamOperation(s, m)}})
			} else {
				doc.Paths = append(doc.Paths, entry[pathItem]{path, pathItem{w.operation(s, m)}})
			}
			if !m.Policy.Retryable {
				doc.Paths = append(doc.Paths, entry[pathItem]{path + wire.SettleSuffix, pathItem{w.settleOperation(s, m)}})
			}
		}
	}
	doc.Info = info{cmp.Or(cfg.Title, strings.Join(names, ", ")), cfg.Version}
	for _, base := range cfg.Servers {
		doc.Servers = append(doc.Servers, server{cmp.Or(strings.TrimRight(base, "/"), "/")})
	}
	doc.Components.Schemas = w.schemas.name("schemas")
	doc.Components.Responses = w.responses.name("responses")
	doc.Components.Headers = replyHeaders
	return encode(doc, "  ")
}

// checkServices refuses services that cannot make one document.
func checkServices(services []shape.Service) error {
	if len(services) == 0 {
		return errors.New("found no annotated interface outside test files; name the packages, as in dogen openapi ./cart")
	}
	goNames := map[string]string{}
	for _, s := range services {
		if other, taken := goNames[s.Name]; taken {
			return fmt.Errorf("%s and %s are both named %s on the wire; rename one with //do:name, or write a document for each", other, s.Source.Name, s.Name)
		}
		goNames[s.Name] = s.Source.Name
	}
	return nil
}
