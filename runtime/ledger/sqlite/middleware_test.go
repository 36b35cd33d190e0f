package sqlite_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
)

func TestATransactionalHandler(t *testing.T) {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "shop.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	var client *httptest.ResponseRecorder
	runs, rows := 0, 0
	mux := http.NewServeMux()
	mux.HandleFunc("/{how}", func(w http.ResponseWriter, r *http.Request) {
		runs++
		ctx, tx := r.Context(), ledger.Tx(r.Context())
		if _, err := tx.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS orders (id)"); err != nil {
			t.Error(err)
		}
		if err := tx.QueryRowContext(ctx, "INSERT INTO orders VALUES (1) RETURNING rowid").Scan(&rows); err != nil {
			t.Error(err)
		}
		ledger.AfterCommit(ctx, func(context.Context) {
			if client.Body.Len() > 0 || client.Flushed {
				t.Error("the client had the response before the commit")
			}
		})
		status, _ := strconv.Atoi(r.PathValue("how"))
		w.Header().Set("Location", "/orders")
		w.WriteHeader(max(status, http.StatusOK))
		_, _ = fmt.Fprint(w, "written")
		w.(http.Flusher).Flush()
		switch r.PathValue("how") {
		case "panic":
			panic("halfway")
		case "large":
			_, _ = w.Write(make([]byte, 100))
		case "uncommitted":
			_ = tx.Rollback()
		}
	})
	handler := do.Middleware(store, do.TransactionalRoutes("/"), do.OptionalKeyRoutes("/202"), do.MaxReplyBytes(100), do.WithLogger(slog.New(slog.DiscardHandler)))(mux)

	// Each step is sent twice. The last row that was inserted shows what has committed.
	for _, step := range []struct{ path, key, want string }{
		{"/201", "k", "201 /orders, 1 runs, row 1"},
		{"/402", "k", "402 /orders, 1 runs, row 2"},
		{"/503", "k", "503 /orders, 2 runs, row 2"},
		{"/panic", "k", "500 , 2 runs, row 2"},
		{"/large", "k", "500 , 2 runs, row 2"},
		{"/uncommitted", "k", "500 , 2 runs, row 2"},
		{"/202", "", "202 /orders, 2 runs, row 3"},
	} {
		runs = 0
		for range 2 {
			r := httptest.NewRequest(http.MethodPost, step.path, nil)
			r.Header.Set("Idempotency-Key", step.key)
			client = httptest.NewRecorder()
			handler.ServeHTTP(client, r)
		}
		if got := fmt.Sprintf("%d %s, %d runs, row %d", client.Code, client.Header().Get("Location"), runs, rows); got != step.want {
			t.Errorf("%s: got %s, want %s", step.path, got, step.want)
		}
	}
}

func transactionalRoutes(t *testing.T, handler http.HandlerFunc, opts ...do.MiddlewareOption) http.Handler {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "shop.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return do.Middleware(store, append(opts, do.TransactionalRoutes("/"))...)(handler)
}

func TestAStreamingTransactionWhoseCallerLeavesCommitsNothing(t *testing.T) {
	commits := 0
	ctx, leave := context.WithCancel(t.Context())
	handler := transactionalRoutes(t, func(_ http.ResponseWriter, r *http.Request) {
		ledger.AfterCommit(r.Context(), func(context.Context) { commits++ })
		leave()
	}, do.StreamingRoutes("/"))
	for want, ctx := range []context.Context{ctx, t.Context()} {
		r, w := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", nil), httptest.NewRecorder()
		r.Header.Set("Idempotency-Key", "k")
		if handler.ServeHTTP(w, r); commits != want || (w.Code == http.StatusOK) != (want == 1) {
			t.Errorf("got the status %d and %d commits, want %d", w.Code, commits, want)
		}
	}
}

func TestARollbackDoesNotSpeakForAnAttemptInDoubt(t *testing.T) {
	var sends atomic.Int64
	handler := transactionalRoutes(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if sends.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
		handler.ServeHTTP(w, r)
	}))
	defer server.Close()
	client := &http.Client{Transport: do.RoundTripper(server.Client().Transport, do.DeduplicatingHosts("127.0.0.1"), do.Backoff(time.Millisecond, time.Millisecond))}
	for _, inDoubt := range []bool{true, false} {
		response, err := client.Post(server.URL, "text/plain", strings.NewReader("5"))
		if err == nil {
			response.Body.Close()
		}
		if errors.Is(err, do.ErrOutcomeUnknown) != inDoubt || (do.TicketOf(err) != "") != inDoubt {
			t.Errorf("with an attempt in doubt %t, got %v", inDoubt, err)
		}
	}
}
