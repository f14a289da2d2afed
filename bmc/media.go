package bmc

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// The failures of virtual media.
var (
	// ErrUnlicensed comes with ErrUnsupported.
	ErrUnlicensed = errors.New("virtual media needs a licence")
	ErrOccupied   = errors.New("another medium is inserted")
)

// Slot is a virtual drive for a CD or a DVD.
type Slot struct {
	// Path is the slot's Redfish resource.
	Path     string `json:"path"`
	Inserted bool   `json:"inserted"`
	// Image is a URL with no credentials or query. Some BMCs give only a file's
	// name, and some still give it after an eject.
	Image string `json:"image,omitempty"`
}

// File is the last part of Image.
func (s Slot) File() string { return s.Image[strings.LastIndex(s.Image, "/")+1:] }

// Override is a boot override in Redfish's words, such as Pxe and Once.
type Override struct{ Target, Enabled string }

// VirtualMedia has a BMC show its server an ISO image from a web server.
// Each change is read back.
type VirtualMedia interface {
	// Slots returns at least one, or ErrUnsupported.
	Slots(ctx context.Context) ([]Slot, error)
	// Insert displaces nothing. It returns ErrOccupied if any slot has another
	// medium, since the server might boot from that.
	Insert(ctx context.Context, image string) (Slot, error)
	Eject(ctx context.Context, s Slot) error

	Override(ctx context.Context) (Override, error)
	// BootMedium has the next boot, and only that, use the medium.
	BootMedium(ctx context.Context) error
	// RestoreOverride undoes BootMedium. It keeps an override that was set since.
	RestoreOverride(ctx context.Context, earlier Override) error
}

// MediaOf returns ErrUnsupported for a connection over IPMI.
func MediaOf(c Conn) (VirtualMedia, error) {
	if media, ok := c.(VirtualMedia); ok {
		return media, nil
	}
	return nil, fmt.Errorf("%w: IPMI has no virtual media; use a redfish:// address", ErrUnsupported)
}

// CancelMediumBoot undoes BootMedium for a caller that does not know the earlier override.
// It keeps one that BootMedium cannot have set.
func CancelMediumBoot(ctx context.Context, media VirtualMedia) error {
	now, err := media.Override(ctx)
	if err != nil || now.active() && (now.Enabled != "Once" || now.Target != "Cd" && now.Target != "UsbCd") {
		return err
	}
	return media.RestoreOverride(ctx, Override{}) // even if none shows, as on some iDRACs
}

// CheckImageURL refuses what no BMC can fetch. Its errors do not quote the text.
func CheckImageURL(image string) error {
	u, err := url.Parse(image)
	switch {
	case err != nil || u.Hostname() == "" || !slices.Contains([]string{"http", "https", "nfs", "smb", "cifs"}, u.Scheme) || strings.Trim(u.Path, "/") == "":
		return errors.New("the image needs a URL that the BMC can fetch, such as http://10.0.0.2/boot.iso")
	case u.User != nil:
		return errors.New("the image's URL must not hold credentials, since every user of the BMC can read it")
	}
	return nil
}

// Host is the BMC's name or IP address.
func (a Address) Host() string { return a.host }

// shownImage drops the parts of a URL that may be secret.
func shownImage(image string) string {
	image, _, _ = strings.Cut(image, "?")
	if at := strings.LastIndex(image, "@"); at >= 0 {
		scheme, _, found := strings.Cut(image[:at], "://")
		if image = image[at+1:]; found {
			image = scheme + "://" + image
		}
	}
	return printable(image)
}
