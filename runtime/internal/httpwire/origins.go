package httpwire

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/dogen/dogen/internal/shared/wire"
)

// Origins are the other sites whose pages may call a server, as [path.Match] patterns.
type Origins []string

const anyOrigin = "*"

var (
	originForm = regexp.MustCompile(`^[a-z][a-z0-9+.-]*://((\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\])(:(\d+|\*))?$`)
	// defaultPort matches the ports that a browser leaves out of an origin.
	defaultPort = regexp.MustCompile(`^http:.*:80$|^https:.*:443$`)

	// exposed holds the reply headers that a page may read.
	exposed = strings.Join([]string{wire.HeaderMarker, wire.HeaderCode, wire.HeaderReplayed, wire.HeaderResults, "Retry-After", "Date"}, ", ")
)

// Add adds origins, and reports the ones that no browser would send.
func (o *Origins) Add(origins []string) (err error) {
	for _, origin := range origins {
		lower := strings.ToLower(origin)
		if origin != anyOrigin && (!originForm.MatchString(lower) || defaultPort.MatchString(lower)) {
			err = errors.Join(err, fmt.Errorf("do.AllowOrigins: %q is not an origin such as https://shop.example, with no path and no default port", origin))
		}
		*o = append(*o, strings.ReplaceAll(lower, "[", `\[`))
	}
	return err
}

// Allow sets the CORS headers that let a page of one of the origins read the reply.
// It reports whether the request was such a page's preflight, which it has answered.
func (o Origins) Allow(w http.ResponseWriter, r *http.Request) (answered bool) {
	if len(o) == 0 {
		return false
	}
	h, origin := w.Header(), First(r.Header, "Origin")
	h.Add("Vary", "Origin")
	matches := func(pattern string) bool {
		matched, _ := path.Match(pattern, origin) // Add has checked it
		return matched && pattern != anyOrigin
	}
	switch {
	case slices.ContainsFunc(o, matches):
		h.Set("Access-Control-Allow-Origin", origin)
		h.Set("Access-Control-Allow-Credentials", "true")
	case slices.Contains(o, anyOrigin):
		h.Set("Access-Control-Allow-Origin", anyOrigin)
	default:
		return false
	}
	if r.Method != http.MethodOptions || r.Header["Access-Control-Request-Method"] == nil {
		h.Set("Access-Control-Expose-Headers", exposed)
		return false
	}
	// A hook may add any header, so those that the page asks for are allowed.
	h["Access-Control-Allow-Headers"] = r.Header["Access-Control-Request-Headers"]
	h.Set("Access-Control-Allow-Methods", http.MethodPost)
	h.Set("Access-Control-Max-Age", "7200")
	w.WriteHeader(http.StatusNoContent)
	return true
}
