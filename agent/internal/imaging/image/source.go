// Package image fetches a disk image, checks it, and copies it onto a disk or a file.
//
// Stage does all that bad input can make fail, and touches no target. Copy needs
// only the staged file and the target. No error holds a URL's credentials.
package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/hostlease/hostlease/lease"
)

// Source is an http(s) URL, a file:// URL or a path, with the checksum of the file
// as served: a sum as [lease.ParseSum] reads it, or the URL of a checksum file.
type Source struct{ URL, Checksum string }

// urlForm also takes a URL whose slashes or scheme were mistyped, which must not be quoted as a path.
var urlForm = regexp.MustCompile(`^[^/]*:(/|.*@)|\?.*=`)

// Check refuses a source by its spelling alone.
func (s Source) Check() error {
	u, err := locate(s.URL)
	if err != nil {
		return err
	}
	if !lease.IsChecksumURL(s.Checksum) {
		if _, err := lease.ParseSum(s.Checksum, u.Path); err != nil {
			return fmt.Errorf("the checksum: %w", err)
		}
	} else if u, err := locate(s.Checksum); err != nil || u.Scheme == "" {
		return errors.New("the checksum is no valid URL; start it with https://, http:// or file:///, and percent-encode the special characters of a password")
	}
	return nil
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
func open(ctx context.Context, address string) (io.ReadCloser, int64, error) {
	u, err := locate(address)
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
		return nil, 0, errors.New("it is not a regular file; name one")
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
