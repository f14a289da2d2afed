package userdata

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/lease"
)

// secret is longer than any name that an error may show.
const secret = "s3cret0123456789abcdef0123456789abcdef0123456789"

// In the data, ^ stands for a secret. What the agent stores must read as it did the first time.
func FuzzWrappers(f *testing.F) {
	for _, data := range []string{
		"#!/bin/sh\r\n^", "\uFEFF" + jinjaLine + "#cloud-config\nruncmd: [^]", packed("#include\n^"),
		message("cut", "Merge-Type: list(append)\nContent-Type: text/cloud-config\n\na: ^", message("inner", "Content-Transfer-Encoding: base64\n\nIyE=")),
		message("cut", "Content-Disposition: attachment; filename=\"a/b\"\nContent-Transfer-Encoding: quoted-printable\n\n#!=3D^"),
	} {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		// jinja has a target of its own, which needs no process for each try.
		raw = strings.NewReplacer("^", secret, "{", "(").Replace(raw)
		format, data, err := lease.ReadBootstrap([]byte(raw))
		var d Document
		if err == nil && format != lease.Ignition {
			d, err = Read(t.Context(), data, vars)
		}
		_, inPlace := d.Describe(false)
		_, withImage := d.Describe(true)
		if said := fmt.Sprint(err, inPlace, withImage); strings.Contains(said, secret) {
			t.Errorf("an error shows a secret: %s", said)
		}
		if err != nil || format == lease.Ignition {
			return
		}
		again, err := Read(t.Context(), d.Bytes(), Variables{})
		if err != nil || !bytes.Equal(again.Bytes(), d.Bytes()) {
			t.Errorf("%q is stored as %q, which gives %+v, %v", raw, d.Bytes(), again, err)
		}
	})
}
