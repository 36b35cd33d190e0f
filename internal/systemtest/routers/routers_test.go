package routers

import (
	"bytes"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	"github.com/labstack/echo/v4"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

type middleware = func(http.Handler) http.Handler

// requests is the table. A row without a handler is served in each router's own way.
var requests = []struct {
	path    string
	body    func() (contentType, body string)
	handler http.HandlerFunc
}{
	{"/bind/7", nothing, nil},
	{"/declined", order, nil},
	{"/stream", order, nil},
	{"/missing", order, nil},
	{"/echo", order, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "/orders/1")
		w.WriteHeader(http.StatusCreated)
		_, _ = io.Copy(w, r.Body)
	}},
	{"/empty", nothing, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Seen", fmt.Sprint(r.ContentLength, r.TransferEncoding))
		w.WriteHeader(http.StatusNoContent)
	}},
	{"/failed", order, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "broken", http.StatusInternalServerError) }},
	{"/redirect", order, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/done", http.StatusSeeOther) }},
	{"/sniffed", order, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") }},
	{"/untyped", order, func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = nil
		_, _ = io.WriteString(w, "<html>")
	}},
	{"/flushed", order, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusOK)
		w.(http.Flusher).Flush()
		_, _ = io.WriteString(w, "<html>")
	}},
	{"/trailers", order, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Trailer", "Sum")
		_, _ = io.WriteString(w, "body")
		w.Header().Set("Sum", "1")
		w.Header().Set(http.TrailerPrefix+"Undeclared", "2")
	}},
	{"/upload", upload, func(w http.ResponseWriter, r *http.Request) {
		_, file, err := r.FormFile("scan")
		_, _ = fmt.Fprint(w, r.FormValue("title"), file.Size, err)
	}},
}

func nothing() (string, string) { return "", "" }
func order() (string, string)   { return "application/json", `{"cents":5}` }

// upload has a new boundary each time.
func upload() (string, string) {
	var b bytes.Buffer
	form := multipart.NewWriter(&b)
	_ = form.WriteField("title", "receipt")
	file, _ := form.CreateFormFile("scan", "scan.pdf")
	_, _ = file.Write(make([]byte, 5000))
	_ = form.Close()
	return form.FormDataContentType(), b.String()
}

func eachHandler(mount func(path string, h http.Handler)) {
	for _, r := range requests {
		if r.handler != nil {
			mount(r.path, r.handler)
		}
	}
}

func declined(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, "declined", http.StatusPaymentRequired)
}

func stream(w http.ResponseWriter, _ *http.Request) {
	for range 3 {
		_, _ = io.WriteString(w, "tick\n")
		w.(http.Flusher).Flush()
	}
}

var routers = map[string]func(middleware) http.Handler{
	"net/http": func(m middleware) http.Handler {
		mux := http.NewServeMux()
		eachHandler(mux.Handle)
		mux.HandleFunc("POST /bind/{id}", func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.PathValue("id")) })
		mux.HandleFunc("POST /declined", declined)
		mux.HandleFunc("POST /stream", stream)
		return m(mux)
	},
	"chi": func(m middleware) http.Handler {
		r := chi.NewRouter()
		r.Use(m)
		eachHandler(r.Handle)
		r.Post("/bind/{id}", func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, chi.URLParam(r, "id")) })
		r.With(m).Post("/declined", declined)
		r.Post("/stream", stream)
		return r
	},
	"gin": func(m middleware) http.Handler {
		gin.SetMode(gin.ReleaseMode)
		g := gin.New()
		eachHandler(func(path string, h http.Handler) { g.POST(path, gin.WrapH(h)) })
		g.POST("/bind/:id", func(c *gin.Context) { c.String(http.StatusOK, c.Param("id")) })
		g.POST("/declined", func(c *gin.Context) { c.Status(http.StatusPaymentRequired) })
		g.POST("/stream", func(c *gin.Context) {
			n := 0
			c.Stream(func(io.Writer) bool { n++; c.SSEvent("tick", n); return n < 3 })
		})
		return m(g)
	},
	"around Echo": func(m middleware) http.Handler { return m(newEcho()) },
	"inside Echo": func(m middleware) http.Handler {
		e := newEcho()
		e.Use(echo.WrapMiddleware(m))
		return e
	},
}

func newEcho() *echo.Echo {
	e := echo.New()
	eachHandler(func(path string, h http.Handler) { e.POST(path, echo.WrapHandler(h)) })
	e.POST("/bind/:id", func(c echo.Context) error {
		var in struct {
			ID string `param:"id"`
		}
		if err := c.Bind(&in); err != nil {
			return err
		}
		return c.String(http.StatusOK, in.ID)
	})
	e.POST("/declined", func(echo.Context) error { return echo.NewHTTPError(http.StatusPaymentRequired, "declined") })
	e.POST("/stream", func(c echo.Context) error { stream(c.Response(), c.Request()); return nil })
	return e
}

func serve(t *testing.T, h http.Handler, http2 bool) *httptest.Server {
	s := httptest.NewUnstartedServer(h)
	if s.EnableHTTP2 = http2; http2 {
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(s.Close)
	return s
}

// send returns all that a client can see of a reply, but for dogen's marks.
func send(t *testing.T, via http.RoundTripper, url string, encode func() (string, string)) (reply string, replayed bool) {
	t.Helper()
	contentType, body := encode()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	request.Header = http.Header{"Content-Type": {contentType}, "Idempotency-Key": {"k"}}
	r, err := via.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Body.Close()
	got, err := io.ReadAll(r.Body)
	replayed = r.Header.Get("Idempotent-Replayed") != ""
	for _, name := range []string{"Date", "Do-Handler", "Idempotent-Replayed"} {
		r.Header.Del(name)
	}
	return fmt.Sprint(r.Status, r.Header, r.TransferEncoding, string(got), r.Trailer, err), replayed
}

func TestRepliesAreTheSame(t *testing.T) {
	for name, router := range routers {
		for _, http2 := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/http2=%v", name, http2), func(t *testing.T) {
				var runs atomic.Int64
				dedup := do.Middleware(ledger.NewMemory(), do.ReplayResult())
				bare := serve(t, router(func(h http.Handler) http.Handler { return h }), http2)
				wrapped := serve(t, router(func(h http.Handler) http.Handler {
					return dedup(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { runs.Add(1); h.ServeHTTP(w, r) }))
				}), http2)
				plain := wrapped.Client().Transport
				for _, r := range requests {
					want, _ := send(t, bare.Client().Transport, bare.URL+r.path, r.body)
					if first, replayed := send(t, do.RoundTripper(plain), wrapped.URL+r.path, r.body); first != want || replayed {
						t.Errorf("%s, first (replayed: %v):\ngot  %s\nwant %s", r.path, replayed, first, want)
					}
					before := runs.Load()
					if again, replayed := send(t, plain, wrapped.URL+r.path, r.body); again != want || !replayed || runs.Load() != before {
						t.Errorf("%s, again (replayed: %v):\ngot  %s\nwant %s", r.path, replayed, again, want)
					}
				}
			})
		}
	}
}

// Inside Echo, silence may be an error that is still to be written.
func TestASilentHandlerInsideEchoIsNotReplayed(t *testing.T) {
	e := echo.New()
	e.Use(echo.WrapMiddleware(do.Middleware(ledger.NewMemory(), do.ReplayResult())))
	e.POST("/", func(echo.Context) error { return nil })
	s := serve(t, e, false)
	for _, want := range []string{"200", "409"} {
		if got, _ := send(t, s.Client().Transport, s.URL, order); !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
