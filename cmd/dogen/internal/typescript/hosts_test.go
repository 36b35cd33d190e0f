package typescript_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"testing"

	"github.com/dogen/dogen/internal/testkit/npm"
	"github.com/dogen/dogen/internal/testkit/testserver"
)

// A host is a program that runs the client. testdata/drivers/host.js starts it.
type host struct {
	name      string
	sendsOnce bool // its fetch proves that a refused call has not run
}

var hosts = []host{{"node", true}, {"workerd", false}, {"chromium", false}}

// A runner calls a function of testdata/drivers/jobs.ts in a host, and reads its result.
type runner func(t *testing.T, job string, input, result any)

func (h host) start(t *testing.T, work npm.Workspace) runner {
	args := []string{"host.js", h.name, testserver.FreeAddr(t)}
	if h.name == "chromium" {
		args = append(args, testserver.Program(t, "chromium"))
	}
	url := serve(t, work, args...)
	return func(t *testing.T, job string, input, result any) {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, bytes.NewReader(toJSON(t, []any{job, input})))
		must(t, err)
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		must(t, err)
		if response.StatusCode != http.StatusOK {
			t.Fatalf("%s failed: %s", job, body)
		}
		must(t, json.Unmarshal(body, result))
	}
}
