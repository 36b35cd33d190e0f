package server

import (
	"cmp"
	"net/http"
)

// Challenge adds the WWW-Authenticate header that HTTP requires of a 401, unless an
// outer handler has set one.
func (s *Server) Challenge(w http.ResponseWriter, status int) {
	if status == http.StatusUnauthorized && w.Header().Get("WWW-Authenticate") == "" {
		w.Header().Set("WWW-Authenticate", cmp.Or(s.AuthChallenge, "Bearer"))
	}
}
