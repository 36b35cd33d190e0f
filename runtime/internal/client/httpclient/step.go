package httpclient

import (
	"crypto/sha256"
	"fmt"
	"io"

	"github.com/dogen/dogen/runtime/internal/httpwire"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// joinOrchestration gives a request the key and the doubt of the run that it is made in.
func (f *fetch) joinOrchestration(run scope.Orchestration) error {
	own, err := run.Request(f.request.Method+" "+f.request.URL.Path, f.content)
	if err != nil || httpwire.IsSafe(f.request.Method) {
		return err
	}
	if f.retry.InDoubtSince, f.giveBackKey = own.InDoubtSince, own.GiveBack; !f.first.Chosen {
		f.first.Key, f.first.Chosen = own.Key, true
	}
	return nil
}

// content returns a digest of the request's URL and body, or nil if that cannot be read again.
func (f *fetch) content() []byte {
	digest := sha256.New()
	fmt.Fprintln(digest, f.request.URL)
	if !hasBody(f.request) {
		return digest.Sum(nil)
	} else if f.request.GetBody == nil {
		return nil
	}
	body, err := f.request.GetBody()
	if err != nil {
		return nil
	}
	defer body.Close()
	if _, err := io.Copy(digest, body); err != nil {
		return nil
	}
	return digest.Sum(nil)
}
