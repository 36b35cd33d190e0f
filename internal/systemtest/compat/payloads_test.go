package compat

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

// payloads are bodies that the middleware compares in different ways, by content type.
var payloads = map[string]string{
	"application/json":                  `{"b": 1, "a": "tea"}`,
	"text/plain":                        "tea",
	"application/x-www-form-urlencoded": "b=1&a=green%20tea",
	"multipart/form-data; boundary=X":   "--X\r\nContent-Disposition: form-data; name=\"a\"; filename=\"a.txt\"\r\n\r\ntea\r\n--X--\r\n",
}

// runPayloads has the second server match the first's record of each payload.
func (d *deployment) runPayloads(t *testing.T, r route) {
	for contentType, body := range payloads {
		for path, again := range map[string]string{"/Middleware": "409 Conflict", "/MiddlewareStored": "200 OK"} {
			t.Run("payload"+path+"/"+contentType, func(t *testing.T) {
				tr := d.newTrial(t, r, methodKind{})
				for _, send := range [][3]string{
					{r.first, body, "200 OK"}, {r.second, body, again}, {r.second, strings.Replace(body, "tea", "jam", 1), "422 Unprocessable Entity"},
				} {
					request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, send[0]+path, strings.NewReader(send[1]))
					must(t, err)
					request.Header = http.Header{"Content-Type": {contentType}, "Idempotency-Key": {tr.key}}
					response, err := http.DefaultClient.Do(request)
					must(t, err)
					got, err := io.ReadAll(response.Body)
					must(t, err)
					must(t, response.Body.Close())
					if response.Status != send[2] || send[2] == "200 OK" && string(got) != "run 1 of "+body {
						t.Errorf("%q got %s %q, want %s", send[1], response.Status, got, send[2])
					}
				}
				tr.wantRuns(1)
			})
		}
	}
}
