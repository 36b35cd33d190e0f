package do_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/runtime/do"
)

// post returns a request as curl would send it. Headers are names and values.
func post(path, key, body string, headers ...string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/json")
	if key != "" {
		r.Header.Set("Idempotency-Key", key)
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return r
}

func answer(h http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func wantProblem(t *testing.T, w *httptest.ResponseRecorder, status int, code, detail string) {
	t.Helper()
	var p struct {
		Status       int
		Code, Detail string
	}
	if err := json.Unmarshal(w.Body.Bytes(), &p); err != nil || w.Code != status || p.Status != status || p.Code != code || !strings.Contains(p.Detail, detail) {
		t.Errorf("got %d %s, want %d %s with %q", w.Code, w.Body, status, code, detail)
	}
	equal(t, "Content-Type", w.Header().Get("Content-Type"), "application/problem+json")
}

func TestBadRequestsNeitherRunNorClaim(t *testing.T) {
	const once, echo = "/probe.Probe/Once", "/probe.Probe/Echo"
	get, twoKeys, chunked := post(once, "k", "{}"), post(once, "k", "{}"), post(once, "k", "")
	get.Method = http.MethodGet
	twoKeys.Header.Add("Idempotency-Key", "other")
	chunked.ContentLength, chunked.Body = -1, io.NopCloser(endless{})
	impl := new(probe.Impl)
	d := dispatch(impl)
	for _, c := range []struct {
		request *http.Request
		status  int
		detail  string
	}{
		{get, 405, "POST"},
		{post(once, "k", "{}", "Content-Type", "text/plain"), 415, "application/json"},
		{post(once, "k", "{}", "Content-Encoding", "gzip"), 415, "compressed"},
		{post(once, "k", strings.Repeat(" ", 4<<20)+"{}"), 413, "4194304 bytes"},
		{chunked, 413, "4194304 bytes"},
		{post(once, "", "{}"), 400, "needs an Idempotency-Key"},
		{post(once, `""`, "{}"), 400, "needs an Idempotency-Key"},
		{post(once, `"k`, "{}"), 400, "well-formed"},
		{post(once, strings.Repeat("k", 256), "{}"), 400, "256 bytes"},
		{twoKeys, 400, "only one"},
		{post(once, "k", "{}", "Do-Stamp", "yesterday"), 400, "Do-Stamp"},
		{post(once, "k", "{}", "Do-Age", "-1"), 400, "Do-Age"},
		{post(once, "k", "{}", "Do-Object", "ann"), 400, "without objects"},
		{post(once, "k", ""), 400, "expected an object"},
		{post(once, "k", "null"), 400, "expected an object"},
		{post(once, "k", `{"n":1} {}`), 400, "expected the end"},
		{post(once, "k", `{"n":1,}`), 400, "at byte 7"},
		{post(once, "k", `{"N":1}`), 400, `unknown parameter "N"; the method takes n`},
		{post(once, "k", `{"n":1,"\u006e":2}`), 400, `two members named "n"`},
		{post(once, "k", `{"n":1.5}`), 400, "parameter n"},
		{post(once, "k", `{"n":9223372036854775808}`), 400, "parameter n"},
		{post(echo, "k", "{\"values\":{\"Text\":\"\xe9\"}}"), 400, "UTF-8"},
		{post(echo, "k", `{"values":{"Text":"\ud800"}}`), 400, "surrogate"},
		{post(echo, "k", `{"values":{"Any":`+strings.Repeat("[", 1<<20)), 400, "nested more than 1000"},
		{post("/probe.Probe/Keyed", "k", `{"order":{}}`), 400, "order.ID is empty"},
	} {
		wantProblem(t, answer(d, c.request), c.status, "bad_request", c.detail)
	}
	for _, path := range []string{"/probe.Probe/Nope", "/other.Probe/Once", "/Once", "/"} {
		wantProblem(t, answer(d, post(path, "k", "{}")), 404, "unimplemented", "does not serve")
	}
	equal(t, "runs", impl.Runs(), 0)
	equal(t, "the key is unused", answer(d, post(once, "k", "{}")).Body.String(), `{"result":1}`)
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestWhatCountsAsTheSameRequest(t *testing.T) {
	const path, body = "/probe.Probe/Echo", `{"values":{"Text":"<é>","Nil":[1,2],"Float":1.0}}`
	impl := new(probe.Impl)
	d := dispatch(impl)
	first := answer(d, post(path, "k", body))
	equal(t, "the first is no replay", first.Header().Get("Idempotent-Replayed"), "")
	for _, same := range []*http.Request{
		post(path, `"k"`, body),
		post(path, `%"%6b"`, body, "Content-Type", "Application/JSON; charset=utf-8"),
		post(path, "k", "\uFEFF{\r\n\t\"values\" : {\"Float\":1.0, \"Nil\":[ 1, 2 ], \"Text\":\"\\u003c\\u00e9>\"}\r\n}\r\n"),
		post(path, "k", `{"padding":0,`+body[1:]),
	} {
		w := answer(d, same)
		equal(t, "the body", w.Body.String(), first.Body.String())
		equal(t, "Idempotent-Replayed", w.Header().Get("Idempotent-Replayed"), "true")
	}
	for _, change := range [][2]string{{"1,2", "2,1"}, {"1.0", "1.00"}, {"é", "e"}, {`"Text"`, `"Unknown":1,"Text"`}} {
		wantProblem(t, answer(d, post(path, "k", strings.Replace(body, change[0], change[1], 1))), 422, "key_reused", "")
	}
	equal(t, "runs", impl.Runs(), 1)
}

func TestRequestsWithoutAKey(t *testing.T) {
	derived := map[string]bool{}
	d := dispatch(&probe.Impl{Do: func(ctx context.Context, _ int) (int, error) {
		derived[do.DeriveKey(ctx, "x")] = true
		return len(derived), nil
	}})
	equal(t, "retryable", answer(d, post("/probe.Probe/Again", "", "{}")).Body.String(), `{"result":1}`)
	equal(t, "retryable again", answer(d, post("/probe.Probe/Again", "", "{}")).Body.String(), `{"result":2}`)
	for _, header := range []string{"", "the arguments win"} {
		equal(t, "keyed", answer(d, post("/probe.Probe/Keyed", header, `{"order":{"ID":"o"}}`)).Body.String(), `{"result":3}`)
	}
}

func TestClientsThatAreNotStubsDoNotWait(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		d := dispatch(sleeper())
		call := func() *httptest.ResponseRecorder { return answer(d, post("/probe.Probe/Stored", "k", `{"n":5}`)) }
		go call()
		synctest.Wait()
		wantProblem(t, call(), 409, "in_progress", "")
		time.Sleep(23 * time.Hour)
		equal(t, "a key without a stamp is kept", call().Header().Get("Idempotent-Replayed"), "true")
	})
}

func FuzzRequest(f *testing.F) {
	f.Add([]byte(`{"values":{"Text":"a\u00e9","Any":[1e3,{"b":null}],"Big":12,"ByNumber":{"1":"x"},"Next":{}}}`), `"k"`, "")
	f.Add([]byte(`{"values":{"Time":"2026-01-02T03:04:05Z","Bytes":"AA=="}}`), `%"%c3%a9"`, "1")
	f.Fuzz(func(t *testing.T, body []byte, key, stamp string) {
		if bytes.Contains(body, []byte("dding")) {
			t.Skip("padding makes the method itself allocate")
		}
		impl := new(probe.Impl)
		d := dispatch(impl)
		send := func() *httptest.ResponseRecorder {
			r := post("/probe.Probe/Echo", key, string(body))
			if stamp != "" {
				r.Header.Set("Do-Stamp", stamp)
			}
			return answer(d, r)
		}
		first, second := send(), send()
		switch code := first.Header().Get("Do-Code"); {
		case !json.Valid(first.Body.Bytes()) || code == "panic":
			t.Errorf("the reply is %s", first.Body)
		case code == "bad_request" || code == "stale":
			equal(t, "runs", impl.Runs(), 0)
		default:
			equal(t, "runs", impl.Runs(), 1)
			equal(t, "the replay", second.Body.String(), first.Body.String())
			equal(t, "the request is JSON", json.Valid(bytes.TrimPrefix(body, []byte("\uFEFF"))), true)
		}
	})
}
