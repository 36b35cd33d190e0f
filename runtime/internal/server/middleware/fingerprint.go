package middleware

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"net/url"
	"slices"
	"strings"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/codec"
	"github.com/dogen/dogen/runtime/internal/httpwire"
	"github.com/dogen/dogen/runtime/ledger"
)

// maxParts bounds the memory that comparing a form takes. One with more parts is
// compared byte for byte.
const maxParts = 10_000

// Decode returns the fingerprint that every release computes, and sets the request's
// meaning if there is a better way to compare it. All these digests are stored.
func (x *exchange) Decode() (fingerprint ledger.Digest, p *wire.Problem) {
	r := x.r
	switch {
	case x.streaming:
		fingerprint = payloadFingerprint(r, nil)
	case len(x.Body) > 0:
		fingerprint, x.Meaning = payloadFingerprint(r, x.Body), formMeaning(r, x.Body)
	case r.MultipartForm != nil: // an outer handler has parsed it, as CSRF checks do
		if fingerprint = parsedFormMeaning(r); fingerprint == (ledger.Digest{}) {
			return fingerprint, bodyGone()
		}
		x.Meaning = fingerprint
	case len(r.PostForm) > 0:
		fingerprint = payloadFingerprint(r, []byte(r.PostForm.Encode()))
		x.Meaning = fingerprint
	case r.ContentLength > 0:
		return fingerprint, bodyGone()
	default:
		fingerprint = payloadFingerprint(r, nil)
	}
	if x.config.Fingerprint == nil {
		return fingerprint, nil
	}
	view := r.WithContext(r.Context())
	view.Body = http.NoBody
	own, err := x.config.Fingerprint(view, x.Body)
	if err != nil {
		return fingerprint, x.server.ProblemOf(wire.BadRequest, err)
	}
	if own != nil {
		x.Meaning = wire.Hash("own", string(own))
	}
	return fingerprint, nil
}

func bodyGone() *wire.Problem {
	return wire.BadRequestf("the server read the body before do.Middleware could compare it")
}

// payloadFingerprint covers the query and the body: JSON as a dispatcher would,
// and anything else byte for byte.
func payloadFingerprint(r *http.Request, body []byte) ledger.Digest {
	if httpwire.IsJSON(httpwire.First(r.Header, "Content-Type")) {
		if canonical, err := codec.Fingerprint(body); err == nil {
			return wire.Hash("json", r.URL.RawQuery, string(canonical[:]))
		}
	}
	return wire.Hash("bytes", r.URL.RawQuery, string(body))
}

// formMeaning is the same for every encoding of a form, and zero for any other body.
// For a URL-encoded form in sorted order it equals the fingerprint, which spares a note.
func formMeaning(r *http.Request, body []byte) (none ledger.Digest) {
	contentType := httpwire.First(r.Header, "Content-Type")
	if httpwire.IsJSON(contentType) {
		return none
	}
	switch mediaType, params, _ := mime.ParseMediaType(contentType); mediaType {
	case "application/x-www-form-urlencoded":
		if values, err := url.ParseQuery(string(body)); err == nil {
			return payloadFingerprint(r, []byte(values.Encode()))
		}
	case "multipart/form-data":
		var f form
		for parts := multipart.NewReader(bytes.NewReader(body), params["boundary"]); len(f) <= maxParts; {
			part, err := parts.NextPart()
			if err == io.EOF { // a wrapped EOF is a form that broke off
				return f.meaning(r)
			}
			if err != nil || f.add(part.FormName(), part.Header, part) != nil {
				break
			}
		}
	}
	return none
}

// parsedFormMeaning is [formMeaning] for a multipart form that net/http has parsed.
func parsedFormMeaning(r *http.Request) (none ledger.Digest) {
	var f form
	for name, values := range r.MultipartForm.Value {
		for _, value := range values {
			_ = f.add(name, nil, strings.NewReader(value)) // reading a string cannot fail
		}
	}
	for name, files := range r.MultipartForm.File {
		for _, file := range files {
			content, err := file.Open()
			if err != nil || errors.Join(f.add(name, file.Header, content), content.Close()) != nil {
				return none
			}
		}
	}
	return f.meaning(r)
}

// A form is the parts of a multipart form.
type form []part

type part struct {
	name   string
	kind   string // empty, or "file"
	digest ledger.Digest
}

func (f *form) add(name string, header textproto.MIMEHeader, content io.Reader) error {
	_, params, _ := mime.ParseMediaType(header.Get("Content-Disposition"))
	p, filename, contentType := part{name: name}, params["filename"], ""
	if filename != "" {
		p.kind, contentType = "file", header.Get("Content-Type")
	}
	sum := sha256.New()
	_, err := io.CopyBuffer(sum, content, make([]byte, 2048))
	p.digest = wire.Hash(name, filename, contentType, string(sum.Sum(nil)))
	*f = append(*f, p)
	return err
}

// meaning depends on the order of parts only among those of one name, as a parsed form does.
func (f form) meaning(r *http.Request) ledger.Digest {
	if len(f) == 0 {
		return ledger.Digest{}
	}
	slices.SortStableFunc(f, func(a, b part) int { return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.kind, b.kind)) })
	texts := []string{"form", r.URL.RawQuery}
	for _, p := range f {
		texts = append(texts, string(p.digest[:]))
	}
	return wire.Hash(texts...)
}
