package lease

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBootstrapBytes bounds [ProvisionOrder.Bootstrap], and maxVariablesBytes the JSON of
// [ProvisionOrder.Variables]. Sealed and encoded, that much still fits etcd's default request size.
const (
	MaxBootstrapBytes = 1 << 20
	maxVariablesBytes = 64 << 10
)

// Format is a kind of bootstrap data.
type Format string

// The formats.
const (
	// Script is a program that starts with "#!".
	Script Format = "script"
	// CloudConfig starts with "#cloud-config", or with "## template: jinja" and then that.
	CloudConfig Format = "cloud-config"
	// CloudInit is any other user data of cloud-init's, such as MIME or a script that is a template.
	CloudInit Format = "cloud-init"
	// Ignition is a JSON config that only an image's first boot can apply.
	Ignition Format = "ignition"
)

var (
	cloudConfigHeader = regexp.MustCompile(`\A(## *template: *jinja\s*\n)?#cloud-config[ \t\r]*(\n|\z)`)
	cloudInitHeader   = regexp.MustCompile(`\A(?i:##[ \t]*template:|#cloud-|#include|#part-handler)`)
	mimeHeader        = regexp.MustCompile(`\A(From .*\n)?([\w-]+:.*\n([ \t].*\n)*)*(?i:content-type|mime-version):`)
)

// slips are what people give in place of bootstrap data.
var slips = []struct {
	start  *regexp.Regexp
	remedy string
}{
	{regexp.MustCompile(`\A---\s+#(cloud-config|#)`), "remove the '---' before its first line"},
	{regexp.MustCompile(`(?m)^variant: `), "it looks like Butane; give the Ignition config that 'butane' makes of it"},
	{regexp.MustCompile(`(?m)^kind: `), "it looks like a Kubernetes object; give only the data that is in it"},
	{regexp.MustCompile(`\A(I[y2]|H4sI|eyJ|Q29u)[A-Za-z0-9+/]{8}`), "it looks like base64; decode it once more"},
}

// ReadBootstrap tells the format of data as a user stored it, and undoes gzip and
// the marks of Windows. Its error reads on from the data's name, and quotes none of it.
func ReadBootstrap(raw []byte) (Format, []byte, error) {
	if len(raw) > MaxBootstrapBytes {
		return "", nil, errors.New("is over the limit of 1 MiB; download large files in a command")
	}
	text, err := Unpack(raw, MaxBootstrapBytes)
	switch {
	case err != nil:
		return "", nil, err
	case len(text) == 0:
		return "", nil, errors.New("is empty; give it a script or a cloud-config")
	case bytes.HasPrefix(text, []byte("#!")):
		return Script, text, nil
	case cloudConfigHeader.Match(text):
		return CloudConfig, text, nil
	case cloudInitHeader.Match(text), IsMIME(text):
		return CloudInit, text, nil
	case text[0] == '{':
		return Ignition, text, checkIgnition(text)
	}
	for _, slip := range slips {
		if slip.start.Match(text[:min(len(text), 4096)]) {
			return "", nil, errors.New("is of an unsupported kind: " + slip.remedy)
		}
	}
	return "", nil, errors.New(`is of an unsupported kind: start it with "#!", "#cloud-config" or "## template: jinja", or use MIME multipart or an Ignition config in JSON`)
}

// CheckVariables returns an error that reads on from their name, if they do not fit an order.
func CheckVariables(variables map[string]string) error {
	if text, _ := json.Marshal(variables); len(text) > maxVariablesBytes { // strings always encode
		return fmt.Errorf("has %d bytes as JSON, and the limit is %d KiB; shorten it", len(text), maxVariablesBytes>>10)
	}
	return nil
}

// IsMIME reports whether text starts with the headers of a MIME message.
func IsMIME(text []byte) bool { return mimeHeader.Match(text[:min(len(text), 4096)]) }

// Unpack undoes gzip, a byte order mark, blank first lines, and the line ends of
// a text that starts with "#". Its error is as that of [ReadBootstrap].
func Unpack(raw []byte, limit int) ([]byte, error) {
	if bytes.HasPrefix(raw, []byte{0x1f, 0x8b}) {
		packed, err := gzip.NewReader(bytes.NewReader(raw))
		if err == nil {
			raw, err = io.ReadAll(io.LimitReader(packed, int64(limit)+1))
		}
		if err != nil {
			return nil, fmt.Errorf("is damaged gzip (%w); compress it again", err)
		}
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, fmt.Errorf("is not text: %w", err)
	}
	if max(len(raw), len(data)) > limit {
		return nil, fmt.Errorf("is over the limit of %d MiB once it is unpacked; download large files in a command", (limit-1)>>20+1)
	}
	if bytes.Equal(data, raw) {
		data = raw // so that no copy is kept
	}
	data = bytes.TrimLeft(data, " \t\r\n")
	// Only data that was saved on Windows changes, since a script may carry a binary payload.
	if first, _, _ := bytes.Cut(data, []byte("\n")); bytes.HasPrefix(first, []byte("#")) && bytes.HasSuffix(first, []byte("\r")) {
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	}
	return data, nil
}

// checkIgnition leaves the rest to the agent, which has Ignition's validator.
func checkIgnition(text []byte) error {
	var config struct{ Ignition struct{ Version string } }
	err := json.Unmarshal(text, &config)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("is not valid JSON at byte %d", syntax.Offset)
	}
	switch major, _, _ := strings.Cut(config.Ignition.Version, "."); major {
	case "3":
		return nil
	case "2":
		return errors.New("is an Ignition config of spec 2, which is what kubeadm's 'format: ignition' makes, and only version 3 is taken; " +
			"use 'format: cloud-config', in place or with an image that has cloud-init, or write spec 3 with Butane")
	}
	return errors.New("is JSON, but no Ignition config of version 3; set its ignition.version, or put a line #cloud-config first")
}
