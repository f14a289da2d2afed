package machineapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

const maxURLBytes = 8 << 10

// ReadImage never quotes the URL, which may hold credentials.
func ReadImage(in *v1alpha1.Image) (*binding.Image, error) {
	if in == nil {
		return nil, nil
	}
	out := &binding.Image{Image: lease.Image{URL: strings.TrimSpace(in.URL)}}
	if in.Size != nil {
		out.Bytes = in.Size.Value()
	}
	switch {
	case len(out.URL) > maxURLBytes:
		return nil, fmt.Errorf("image.url has %d bytes, and the limit is %d", len(out.URL), maxURLBytes)
	case !fetchable(out.URL):
		return nil, errors.New("image.url must be a URL that starts with https://, http:// or, for a file on the host, file:///")
	case out.Bytes < 0:
		return nil, errors.New("image.size is negative; give the unpacked size, such as 4Gi, or leave it out")
	}
	var err error
	if out.Checksum, err = readChecksum(in); err != nil {
		return nil, err
	}
	if err := cmp.Or(checkFormat("format", in.Format), checkFormat("diskFormat", in.DiskFormat)); err != nil {
		return nil, err
	}
	return out, nil
}

// checkFormat refuses early what the host would refuse by its content.
func checkFormat(field, format string) error {
	switch format = strings.ToLower(strings.TrimSpace(format)); format {
	case "", "raw", "qcow2":
		return nil
	case "vdi", "vmdk":
		return fmt.Errorf("image.%s is %s, which no host can write; convert the image with 'qemu-img convert -f %[2]s -O raw FILE disk.raw', and leave this field out", field, format)
	case "live-iso":
		return fmt.Errorf("image.%s is live-iso, but a host boots only from its disk; give the system's raw or qcow2 image, and leave this field out", field)
	}
	return fmt.Errorf("image.%s must be raw or qcow2; or leave it out, since the content tells the format", field)
}

func fetchable(address string) bool {
	u, err := url.Parse(address)
	return err == nil && ((u.Scheme == "http" || u.Scheme == "https") && u.Host != "" || u.Scheme == "file" && u.Host == "" && u.Path != "")
}

// readChecksum returns a lease.Sum, or the URL of a checksum file, which only a host can reach.
func readChecksum(in *v1alpha1.Image) (string, error) {
	var stated lease.Hash
	if name := strings.TrimSpace(in.ChecksumType); name != "" && !strings.EqualFold(name, "auto") {
		var err error
		if stated, err = lease.ParseHash(name); err != nil {
			return "", fmt.Errorf("image.checksumType: %w, as image.checksum, and leave this field out", err)
		}
	}
	text := strings.TrimSpace(in.Checksum)
	if len(text) > maxURLBytes {
		return "", fmt.Errorf("image.checksum has %d bytes, and the limit is %d", len(text), maxURLBytes)
	}
	if lease.IsChecksumURL(text) {
		if !fetchable(text) {
			return "", errors.New("image.checksum is no valid URL; start it with https://, http:// or file:///, and percent-encode the special characters of a password")
		}
		return text, nil
	}
	var path string
	if u, err := url.Parse(strings.TrimSpace(in.URL)); err == nil {
		path = u.Path
	}
	sum, err := lease.ParseSum(text, path)
	if err != nil {
		return "", fmt.Errorf("image.checksum: %w", err)
	}
	if stated != "" && stated != sum.Hash() {
		return "", fmt.Errorf("image.checksumType is %s, but image.checksum is a %s sum; leave checksumType out", stated, sum.Hash())
	}
	return string(sum), nil
}
