package userdata

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const jinjaLine = "## template: jinja\n"

var vars = Variables{
	Host: "w0.dc1.example", ProviderID: "hostlease://w0/b", Addresses: []string{"192.0.2.7", "192.0.2.8"},
	Own: map[string]string{"provisioningIP": "10.0.0.1", "metal3-name": "m", "name": "own"},
}

func read(t *testing.T, data string) Document {
	t.Helper()
	d, err := Read(t.Context(), []byte(data), vars)
	if err != nil {
		t.Fatalf("%q: %v", data, err)
	}
	return d
}

func packed(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text)) // a buffer takes all
	w.Close()
	return out.String()
}

func message(boundary string, parts ...string) string {
	cut := "\n--" + boundary
	return "Content-Type: multipart/mixed; boundary=" + boundary + "\n" + cut + "\n" + strings.Join(parts, cut+"\n") + cut + "--\n"
}

func TestVariables(t *testing.T) {
	for expressions, want := range map[string]string{
		`hostname, v1.local_hostname, ds.meta_data.uuid, ds.meta_data["local-hostname"], ds["meta-data"].instance_id`: vars.Host,
		"provider_id, ds.meta_data.providerid":                  vars.ProviderID,
		"local_ipv4, ds.meta_data.local_ipv4":                   "192.0.2.7",
		"ds.meta_data.provisioningIP":                           "10.0.0.1",
		"ds.meta_data.metal3_name, ds.meta_data['metal3-name']": "m",
		"name, ds.meta_data.name":                               "own",
		"ds.meta_data.local_ipv6 | default('none')":             "none",
	} {
		for expression := range strings.SplitSeq(expressions, ", ") {
			if got := string(read(t, jinjaLine+"#!{{ "+expression+" }}").Bytes()); got != "#!"+want {
				t.Errorf("%s gives %q, want %q", expression, got, want)
			}
		}
	}
}

func TestEveryWrapperGivesTheSameParts(t *testing.T) {
	const config, script = "#cloud-config\nruncmd: [a]\n", "#!/bin/sh\nb\n"
	const encoded = "Content-Transfer-Encoding: Base64\n\n"
	plain := message("cut", "Content-Type: text/cloud-config\n\n"+config, "Content-Type: text/x-shellscript\n\n"+script)
	for name, data := range map[string]string{
		"gzip":               packed(plain),
		"saved on Windows":   "\uFEFF" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"mixed line ends":    strings.Replace(plain, "\n", "\r\n", 4),
		"spaces in base64":   message("cut", "\n"+config, encoded+base64.StdEncoding.EncodeToString([]byte(script))+"  \n"),
		"as Python prints":   "From nobody Thu Jan  1 00:00:00 1970\nMIME-Version: 1.0\n" + plain,
		"no last dashes":     strings.TrimSuffix(plain, "--\n"),
		"no types":           message("cut", "\n#Cloud-Config\nruncmd: [a]\n", "content-type: Text/Plain; charset=us-ascii\n\n\n"+script),
		"no first line":      message("cut", "Content-Type: text/cloud-config\n\nruncmd: [a]\n", "\n"+script),
		"nested":             message("outer", message("inner", "\n"+config), "\n"+script),
		"encoded and packed": message("cut", "Content-Type: application/x-gzip\n"+encoded+base64.StdEncoding.EncodeToString([]byte(packed(config))), "\n"+script),
		"templates":          message("cut", "Content-Type: text/jinja2\n\n"+jinjaLine+config, "\n"+jinjaLine+"{% set b = 'b' %}\n#!/bin/sh\n{{ b }}\n"),
	} {
		if diff := cmp.Diff(string(read(t, plain).Bytes()), string(read(t, data).Bytes())); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestWhatOnlyLooksWrongGetsANote(t *testing.T) {
	for data, want := range map[string]string{
		"#cloud-config\n" + jinjaLine + "runcmd: ['{{ ds.meta_data.name }}']": "its first line",
		"#cloud-config\nruncmd: [a]\nruncmd: [b]":                             "runcmd (line 3) is given twice",
		"#cloud-config\nwrite_files: [{path: /a, contents: b}]":               "write_files[0].contents",
	} {
		if plan, err := read(t, data).ForImage(); err != nil || len(plan.Notes) != 1 || !strings.Contains(plan.Notes[0], want) {
			t.Errorf("%q: got %+v, %v", data, plan.Config, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	nested := "\n#!/bin/sh"
	for depth := range 2 * maxDepth {
		nested = message(fmt.Sprintf("cut%dx", depth), nested)
	}
	const named = "Content-Disposition: attachment; filename=a\n\n#!s3cret"
	for data, want := range map[string]string{
		jinjaLine + "#!s3cret\n{{ ds.meta_data.rack }}":                          "line 3: Host w0.dc1.example has no variable ds.meta_data.rack; add rack to its spec.variables",
		jinjaLine + "#!s3cret\n{{ local_ipv6 }}":                                 "has no address",
		jinjaLine + "#!s3cret\n{{ provisioningIP }}":                             "write ds.meta_data.KEY",
		jinjaLine + "#cloud-config\n\nruncmd: s3cret":                            "runcmd (line 4)",
		jinjaLine + "s3cret":                                                     "neither a script nor a cloud-config",
		jinjaLine + "{% if false %}#!s3cret{% endif %}":                          "holds no script",
		"## template: basic\n#!s3cret":                                           "'## template: jinja'",
		"#cloud-config\nhostname: s3cret":                                        "cannot rename Host",
		message("cut", "\n#!a", "\n#cloud-config\na: s3cret"):                    "part part-002: a (line 2) is not supported",
		message("cut", "\n#cloud-boothook\ns3cret"):                              "only cloud-init knows text/cloud-boothook",
		message("cut", "Content-Type: text/cofig\n\n#!s3cret"):                   "would skip its Content-Type",
		message("cut", "#!s3cret"):                                               "MIME headers",
		message("cut", named, named):                                             "filename of another script",
		strings.TrimSuffix(message("cut", named), "--cut--\n"):                   "cut short",
		"Content-Type: multipart/mixed\n\ns3cret":                                "boundary",
		packed("#!s3cret")[:20]:                                                  "damaged gzip",
		packed("#!" + strings.Repeat(" ", maxBytes)):                             "limit of 8 MiB",
		message("cut", strings.Split(strings.Repeat("\n,", maxParts+1), ",")...): "over 100 parts",
		nested: "deep",
	} {
		d, err := Read(t.Context(), []byte(data), vars)
		if err == nil {
			_, err = d.InPlace()
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%.80q: got %v, want %q and no secret", data, err, want)
		}
	}
}

func TestHoweverTheDataMakesTheSentinel(t *testing.T) {
	file := func(path, content string) string {
		return fmt.Sprintf("{path: %s, encoding: b64, content: %s}", path, base64.StdEncoding.EncodeToString([]byte(content)))
	}
	config := func(command string, files ...string) string {
		return fmt.Sprintf("#cloud-config\nruncmd: [%s]\nwrite_files: [%s]", command, strings.Join(files, ", "))
	}
	const unit, touch = "/etc/systemd/system/enrol.service", "touch " + Sentinel
	needed := Success{NeedsSentinel: true}
	for data, want := range map[string]Success{
		config("kubeadm join"):                                                         {},
		config("'# " + touch + "'"):                                                    {},
		config("[touch, " + Sentinel + "]"):                                            needed,
		config("cd /run/cluster-api; touch bootstrap-success.complete"):                needed,
		config("a", file("/b", "#!/bin/sh\n"+touch)):                                   needed,
		config("sh /enrol.sh", file("/enrol.sh", touch)):                               needed,
		config("kubeadm join", file("/README", touch)):                                 {},
		config("start enrol", file(unit, "ConditionPathExists="+Sentinel)):             {},
		config("start enrol", file(unit, "ExecStart=/run.sh"), file("/run.sh", touch)): {NeedsSentinel: true, Services: []string{"enrol.service"}},
		"#!/bin/sh\n" + touch:                                                          {NeedsSentinel: true, Strict: true},
	} {
		inPlace, err := read(t, data).InPlace()
		withImage, imageErr := read(t, data).ForImage()
		if err != nil || imageErr != nil || !cmp.Equal(inPlace.Success, want) || !cmp.Equal(withImage.Success, want) {
			t.Errorf("%s: got %+v, %v in place and %+v, %v with an image", data, inPlace.Success, err, withImage.Success, imageErr)
		}
	}
}
