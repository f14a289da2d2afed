package machineapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

const (
	maxURLBytes = 8 << 10
	// maxSelectorTerms bounds the time that matching takes, for which all Machines
	// wait. It lets a selector name each host of the largest fleet.
	maxSelectorTerms = 10000
)

// Requirements checks the fields that say what host a Machine wants. Its errors name the field.
func Requirements(hostSelector *metav1.LabelSelector, image *v1alpha1.Image, hostReuse bool) (w binding.Requirements, err error) {
	w.HostReuse = hostReuse
	if w.Image, err = readImage(image); err != nil {
		return w, err
	}
	w.Selector, err = Selector("hostSelector", hostSelector)
	return w, err
}

// Selector checks a selector of Hosts. None matches every Host. Its errors name the field.
func Selector(field string, s *metav1.LabelSelector) (labels.Selector, error) {
	if s == nil {
		return labels.Everything(), nil
	}
	if n := terms(s); n > maxSelectorTerms {
		return labels.Everything(), fmt.Errorf("%s has %d keys and values, and the limit is %d", field, n, maxSelectorTerms)
	}
	selector, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		return nil, fmt.Errorf("%s: %.1000s", field, err.Error())
	}
	return selector, nil
}

func terms(s *metav1.LabelSelector) int {
	n := 2 * len(s.MatchLabels)
	for _, e := range s.MatchExpressions {
		n += 1 + len(e.Values)
	}
	return n
}

// readImage never quotes the URL, which may hold credentials.
func readImage(in *v1alpha1.Image) (*binding.Image, error) {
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
