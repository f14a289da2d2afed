package firstboot

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	ignitionerrors "github.com/coreos/ignition/v2/config/shared/errors"
	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_0/types"
	latest "github.com/coreos/ignition/v2/config/v3_5"
	latesttypes "github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/coreos/vcontext/report"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/imaging/netconfig"
	"github.com/hostlease/hostlease/lease"
)

const wantsPath = "/etc/systemd/system/multi-user.target.wants/" + unitName

var remoteSource = regexp.MustCompile(`(?i)"source":"(https?|tftp|s3|arn|gs):`)

func forIgnition(r Request, files []installed, network netconfig.Network) (data Data, err error) {
	// An image reads the files of the network manager that it has.
	for _, f := range network.Keyfiles() {
		files = append(files, installed{"/etc/NetworkManager/system-connections/" + f.Name, 0o600, f.Data})
		data.Boot = append(data.Boot, File{"coreos-firstboot-network/" + f.Name, f.Data})
	}
	for _, f := range network.Networkd() {
		files = append(files, installed{"/etc/systemd/network/" + f.Name, 0o644, f.Data})
	}
	// Ours has only fields of spec 3.0, and the user's version, which the image must know anyway.
	var ours types.Config
	if ours.Ignition.Version, err = checkIgnition(r.UserData, files); err != nil {
		return Data{}, err
	}
	// As a child, the user's config keeps its CAs and timeouts, and its "replace" replaces only itself.
	ours.Ignition.Config.Merge = []types.ConfigReference{{Source: dataURL(r.UserData)}}
	ours.Storage.Directories = []types.Directory{{Node: types.Node{Path: r.Config.StateDir}, DirectoryEmbedded1: types.DirectoryEmbedded1{Mode: new(0o700)}}}
	// Enabling is a preset, which an image with a machine ID never applies.
	ours.Storage.Links = []types.Link{{Node: types.Node{Path: wantsPath, Overwrite: new(true)}, LinkEmbedded1: types.LinkEmbedded1{Target: unitPath}}}
	for _, f := range files {
		if f.path == unitPath {
			ours.Systemd.Units = []types.Unit{{Name: unitName, Enabled: new(true), Contents: new(string(f.data))}}
			continue
		}
		ours.Storage.Files = append(ours.Storage.Files, types.File{
			Node:          types.Node{Path: f.path, Overwrite: new(true)},
			FileEmbedded1: types.FileEmbedded1{Mode: new(int(f.mode)), Contents: contents(f.data)},
		})
	}
	if data.Ignition, err = json.Marshal(ours); err != nil {
		return Data{}, err
	}
	if network.NeedsSettings() && fetches(r.UserData) {
		data.Network = func(netconfig.Renderer) ([]File, error) {
			return nil, errors.New("the Ignition config names a URL, but the host has no card with DHCP, which is all that this image's initramfs would try; " +
				"use a CoreOS metal image, or put the content in the config")
		}
	}
	meta, err := json.Marshal(metaDataOf(r))
	data.Drive = []File{{driveFolder + "meta_data.json", meta}, {driveFolder + "user_data", data.Ignition}}
	return data, err
}

// fetches says that Ignition needs the network for a config.
func fetches(user []byte) bool {
	parsed, _, _ := parseIgnition(user) // checkIgnition says what is wrong with it
	plain, _ := json.Marshal(parsed)    // it was JSON before
	return remoteSource.Match(plain)
}

func dataURL(data []byte) *string {
	return new("data:;base64," + base64.StdEncoding.EncodeToString(data))
}

func contents(data []byte) types.FileContents {
	if len(data) < 1<<20 {
		return types.FileContents{Source: dataURL(data)}
	}
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid, and a buffer takes every write
	_, _ = w.Write(data)
	_ = w.Close()
	return types.FileContents{Source: dataURL(packed.Bytes()), Compression: new("gzip")}
}

// spec36 has the fields of 3.5, which is the newest that the library knows. It differs only in keeping a mode's special bits.
var spec36 = regexp.MustCompile(`("version"\s*:\s*"3\.)6\.0"`)

func parseIgnition(user []byte) (latesttypes.Config, report.Report, error) {
	return latest.ParseCompatibleVersion(spec36.ReplaceAll(user, []byte(`${1}5.0"`)))
}

// DescribeIgnition says what a config would do, or why it is refused. It looks at no host.
func DescribeIgnition(user []byte) ([]string, error) {
	always := []installed{{path: programPath}, {path: unitPath}, {path: config.DefaultFile}, {path: "/etc/hostname"}}
	version, err := checkIgnition(user, always)
	if err != nil {
		return nil, err
	}
	lines := []string{"hand the config to the image's Ignition, which must know spec " + version}
	parsed, _, _ := parseIgnition(user) // it has just been checked
	for _, f := range parsed.Storage.Files {
		lines = append(lines, "write "+f.Path)
	}
	for _, u := range parsed.Passwd.Users {
		lines = append(lines, "set up user "+u.Name)
	}
	for _, u := range parsed.Systemd.Units {
		lines = append(lines, "set up unit "+u.Name)
	}
	return lines, nil
}

// checkIgnition returns the spec version of a config that is valid and leaves our files alone.
func checkIgnition(user []byte, files []installed) (string, error) {
	parsed, faults, err := parseIgnition(user)
	version, _, _ := util.GetConfigVersion(user) // it fails only if the parser has
	if errors.Is(err, ignitionerrors.ErrUnknownVersion) {
		return "", fmt.Errorf("the Ignition config has spec version %s; use one from 3.0.0 to 3.6.0", version)
	} else if err != nil {
		place := ""
		for _, entry := range faults.Entries {
			if entry.Kind.IsFatal() {
				place = " at " + entry.Context.String() // its message may quote a secret
				break
			}
		}
		return "", fmt.Errorf("the Ignition config is refused%s: %w; ignition-validate says more", place, err)
	}
	var paths []string
	for _, f := range parsed.Storage.Files {
		paths = append(paths, f.Path)
	}
	for _, l := range parsed.Storage.Links {
		paths = append(paths, l.Path)
	}
	for _, d := range parsed.Storage.Directories {
		paths = append(paths, d.Path)
	}
	for _, u := range parsed.Systemd.Units {
		if u.Contents != nil || util.IsTrue(u.Mask) || util.IsFalse(u.Enabled) {
			paths = append(paths, "/etc/systemd/system/"+u.Name)
		}
	}
	for _, f := range files {
		if slices.Contains(paths, f.path) {
			return "", fmt.Errorf("the Ignition config sets %s, which the agent carries over; take it out of the config", f.path)
		}
	}
	return version.String(), nil
}

// ownServices leaves out the kubelet, which every cleaning stops.
func ownServices(r Request) (units []string) {
	if r.Format != lease.Ignition {
		return nil
	}
	parsed, _, _ := parseIgnition(r.UserData) // checkIgnition says what is wrong with it
	for _, u := range parsed.Systemd.Units {
		if u.Contents != nil && util.IsTrue(u.Enabled) && path.Ext(u.Name) == ".service" && u.Name != "kubelet.service" && !strings.HasSuffix(u.Name, "@.service") {
			units = append(units, u.Name)
		}
	}
	return units
}
