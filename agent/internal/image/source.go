// Package image fetches a disk image, checks it, and copies it onto a disk or a file.
//
// Stage does all that bad input can make fail, and touches no target. Copy needs
// only the staged file and the target. No error holds a URL's credentials.
package image

import (
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/url"
	"os"
	"regexp"
	"strings"
)

// Source is an http(s) URL, a file:// URL or a path, with the checksum of the file as served.
type Source struct{ URL, Checksum string }

var (
	checksumForm = regexp.MustCompile(`^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$`)
	// urlForm also takes a URL whose slashes or scheme were mistyped, which must not be quoted as a path.
	urlForm = regexp.MustCompile(`^[^/]*:(/|.*@)|\?.*=`)
)

// Check refuses a source by its spelling alone.
func (s Source) Check() error {
	if _, err := locate(s.URL); err != nil {
		return err
	}
	if !checksumForm.MatchString(s.sum()) {
		return errors.New("the checksum must be sha256: and the 64 digits that sha256sum prints for the file as served, or the same for sha512")
	}
	return nil
}

func (s Source) sum() string { return strings.ToLower(strings.TrimSpace(s.Checksum)) }

func (s Source) hash() (string, hash.Hash) {
	if strings.HasPrefix(s.sum(), "sha512:") {
		return "sha512", sha512.New()
	}
	return "sha256", sha256.New()
}

// locate gives a path no scheme.
func locate(address string) (*url.URL, error) {
	if address = strings.TrimSpace(address); address != "" && !urlForm.MatchString(address) {
		return &url.URL{Path: address}, nil
	}
	u, err := url.Parse(address)
	if err == nil && (remote(u) && u.Host != "" || u.Scheme == "file" && u.Host == "" && u.Path != "") {
		return u, nil
	}
	return nil, errors.New("the image must be a path, or a URL that starts with https://, http:// or file:///; percent-encode the special characters of a password")
}

func remote(u *url.URL) bool { return u.Scheme == "http" || u.Scheme == "https" }

// Redact returns a URL without its userinfo and query, for messages.
func Redact(address string) string {
	u, err := locate(address)
	switch {
	case err != nil:
		return "(an invalid URL)"
	case u.Scheme == "":
		return u.Path
	case remote(u) && strings.Contains(u.EscapedPath()+u.RawQuery+u.Fragment, "@"):
		// What parsed as the host may be the start of a password with a / or ? in it.
		return u.Scheme + "://..."
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// open returns the file as served, and its size or -1.
func (s Source) open(ctx context.Context) (io.ReadCloser, int64, error) {
	u, err := locate(s.URL)
	if err != nil {
		return nil, 0, err
	}
	if remote(u) {
		return startDownload(ctx, u)
	}
	info, err := os.Stat(u.Path)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, errors.New("it is not a regular file; name the image's file")
	}
	f, err := os.Open(u.Path)
	return f, info.Size(), err
}

// Size is a number of bytes that prints for people.
type Size int64

func (s Size) String() string {
	if s < 1<<20 {
		return fmt.Sprintf("%d bytes", int64(s))
	}
	return fmt.Sprintf("%.1f MiB", float64(s)/(1<<20))
}
