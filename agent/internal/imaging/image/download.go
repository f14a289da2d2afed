package image

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// maxRetries counts the tries in a row that bring no new byte.
const maxRetries = 6

// Tests shorten these.
var (
	firstPause   = 250 * time.Millisecond
	stallTimeout = 30 * time.Second
)

var (
	errStalled = errors.New("the server stalled")
	errCutOff  = errors.New("the body was cut off")
)

var client = &http.Client{
	// The checksum is of the bytes as served, so no Content-Encoding is undone.
	Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableCompression: true, DisableKeepAlives: true},
	CheckRedirect: func(req *http.Request, via []*http.Request) error {
		req.Header.Del("Referer") // it would show the query to the next server
		if len(via) > 10 {
			return final{errors.New("the server redirects without end; check the URL")}
		}
		return nil
	},
}

// final is an error that no retry mends.
type final struct{ error }

// download reads one file over as many requests as it takes. If the file changes
// between two of them, the checksum tells.
type download struct {
	ctx         context.Context
	url         *url.URL
	done, total int64
	validator   string // for If-Range
	failures    int

	// Of the current request:
	body   io.ReadCloser
	skip   int64 // bytes that it repeats
	stall  *time.Timer
	cancel context.CancelCauseFunc
}

func startDownload(ctx context.Context, u *url.URL) (io.ReadCloser, int64, error) {
	d := &download{ctx: ctx, url: u, total: -1}
	for {
		err := d.request()
		if err == nil {
			return d, d.total, nil
		}
		if err := d.pause(err); err != nil {
			return nil, 0, err
		}
	}
}

func (d *download) request() error {
	ctx, cancel := context.WithCancelCause(d.ctx)
	d.cancel, d.stall = cancel, time.AfterFunc(stallTimeout, func() { cancel(errStalled) })
	defer d.stall.Stop()
	req := (&http.Request{URL: d.url, Header: http.Header{"Accept-Encoding": {"identity"}}}).WithContext(ctx)
	if d.done > 0 {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-", d.done))
		if d.validator != "" {
			req.Header.Set("If-Range", d.validator)
		}
	}
	resp, err := client.Do(req) //nolint:bodyclose // Close does
	if err != nil {
		return err
	}
	d.body = resp.Body
	switch code := resp.StatusCode; {
	case code == http.StatusOK:
		d.skip, d.total, d.validator = d.done, resp.ContentLength, resp.Header.Get("ETag")
		if d.validator == "" || strings.HasPrefix(d.validator, "W/") {
			d.validator = resp.Header.Get("Last-Modified")
		}
	case code == http.StatusPartialContent:
		var first, last int64
		if n, _ := fmt.Sscanf(resp.Header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &d.total); n < 2 || first < 0 || first > d.done {
			return final{errors.New("the server sent another range than was asked for; serve the image from elsewhere")}
		}
		d.skip = d.done - first
	case code == http.StatusRequestedRangeNotSatisfiable && d.done > 0:
		d.total = d.done // the cut came after the last byte
	case code >= 500 || code == http.StatusRequestTimeout || code == http.StatusTooManyRequests:
		return fmt.Errorf("the server answered %d %s", code, http.StatusText(code))
	default:
		return final{fmt.Errorf("the server answered %d %s; check the URL and its credentials", code, http.StatusText(code))}
	}
	return nil
}

func (d *download) Read(p []byte) (int, error) {
	for d.done != d.total {
		if d.body == nil {
			if err := d.request(); err != nil {
				if err := d.pause(err); err != nil {
					return 0, err
				}
			}
			continue
		}
		part := p
		if d.skip > 0 {
			part = p[:min(int64(len(p)), d.skip)]
		}
		d.stall.Reset(stallTimeout) // only here, since a slow reader is no stall
		n, err := d.body.Read(part)
		d.stall.Stop()
		switch {
		case n > 0 && d.skip > 0:
			d.skip -= int64(n)
		case n > 0: // the body repeats its error on the next call
			d.done, d.failures = d.done+int64(n), 0
			return n, nil
		case err == io.EOF && d.total < 0 && d.skip == 0:
			return 0, io.EOF
		case err != nil:
			if !errors.Is(err, errStalled) {
				err = errCutOff
			}
			if err := d.pause(fmt.Errorf("%w after %s", err, Size(d.done))); err != nil {
				return 0, err
			}
		}
	}
	return 0, io.EOF
}

// pause ends a failed request. It returns nil when it is time for the next.
func (d *download) pause(err error) error {
	d.Close()
	if f, ok := errors.AsType[final](err); ok {
		return f
	}
	if c, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w; add the server's CA to this host's trust store", c)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return errors.New("the server does not speak TLS on that port; write http://, or name another")
	}
	if u, ok := errors.AsType[*url.Error](err); ok {
		// net/http puts URLs and whatever the server sent in quotes.
		cause, _, _ := strings.Cut(u.Err.Error(), `"`)
		err = errors.New(strings.TrimRight(cause, ": "))
	}
	if d.failures == maxRetries {
		return cmp.Or(d.ctx.Err(), fmt.Errorf("%w, and %d more tries brought nothing; check the server and the network", err, maxRetries))
	}
	select {
	case <-time.After(firstPause << d.failures):
		d.failures++
		return nil
	case <-d.ctx.Done():
		return d.ctx.Err()
	}
}

func (d *download) Close() error {
	d.cancel(nil)
	if d.body != nil {
		d.body.Close()
		d.body = nil
	}
	return nil
}
