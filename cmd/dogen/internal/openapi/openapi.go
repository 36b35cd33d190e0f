// Package openapi describes annotated interfaces as an OpenAPI 3.1 document, so
// that programs in other languages can call their dispatchers.
package openapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/dogen/dogen/internal/gen/model"
)

// Config holds what the source does not say.
type Config struct {
	Title   string // the services' names if empty
	Version string
	Servers []string // the URLs under which the dispatchers are mounted

	Dir  string // as the parser was given them
	Tags []string
}

// writer holds what the operations of one document share.
type writer struct {
	schemas   components[schema]
	responses components[response]
	comments  comments
}

// Write returns the JSON document for a program that has no errors.
func Write(ctx context.Context, program *model.Program, cfg Config) ([]byte, error) {
	services, err := servicesOf(program)
	if err != nil {
		return nil, err
	}
	w := &writer{schemas: components[schema]{}, responses: components[response]{}}
	doc := document{OpenAPI: "3.1.0"}
	var names []string
	for _, s := range services {
		names = append(names, s.WireName)
		doc.Tags = append(doc.Tags, tag{s.WireName, markdown(s.Doc)})
		for _, m := range s.Methods {
			path := "/" + url.PathEscape(s.WireName) + "/" + url.PathEscape(m.Name)
			doc.Paths = append(doc.Paths, entry[pathItem]{path, pathItem{w.operation(s, m)}})
		}
	}
	if err := w.comments.fill(ctx, cfg); err != nil {
		return nil, err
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

// servicesOf returns the interfaces that a program other than a test can serve.
func servicesOf(program *model.Program) ([]*model.Interface, error) {
	var services []*model.Interface
	byName := map[string]*model.Interface{}
	for _, pkg := range program.Packages {
		for _, file := range pkg.Files {
			if strings.HasSuffix(file.Path, "_test.go") {
				continue
			}
			for _, s := range file.Interfaces {
				if other := byName[s.WireName]; other != nil {
					return nil, fmt.Errorf("%v and %v are both named %s on the wire; rename one with //do:name, or write a document for each", other.Type.Type(), s.Type.Type(), s.WireName)
				}
				services, byName[s.WireName] = append(services, s), s
			}
		}
	}
	if len(services) == 0 {
		return nil, errors.New("found no annotated interface outside test files; name the packages, as in dogen openapi ./cart")
	}
	return services, nil
}
