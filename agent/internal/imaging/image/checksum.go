package image

import (
	"context"
	"fmt"
	"io"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hostlease/hostlease/lease"
)

const maxChecksumFile = 4 << 20

// checksumTimeout ends a server that trickles. Tests shorten it.
var checksumTimeout = 2 * time.Minute

// Sum returns the sum that the image must have. Each call fetches a checksum file anew.
func (s Source) Sum(ctx context.Context) (lease.Sum, error) {
	u, err := locate(s.URL)
	if err != nil {
		return "", err
	}
	if !lease.IsChecksumURL(s.Checksum) {
		return lease.ParseSum(s.Checksum, u.Path)
	}
	var sum lease.Sum
	text, err := fetchChecksums(ctx, s.Checksum)
	if err == nil {
		sum, err = lease.FindSum(text, u.Path)
	}
	if err != nil {
		return "", fmt.Errorf("checksum file %s, for image %s: %w", Redact(s.Checksum), Redact(s.URL), err)
	}
	return sum, nil
}

func fetchChecksums(ctx context.Context, address string) (_ string, err error) {
	slow := fmt.Errorf("it did not arrive within %s; check the server and the network", checksumTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, checksumTimeout, slow)
	defer cancel()
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}()
	body, _, err := open(ctx, address)
	if err != nil {
		return "", err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, maxChecksumFile+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxChecksumFile {
		return "", fmt.Errorf("it is larger than %s; name the checksum file and not the image, or give the sum itself", Size(maxChecksumFile))
	}
	// PowerShell writes UTF-16.
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return string(data), err
}
