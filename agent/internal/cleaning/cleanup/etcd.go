package cleanup

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

const etcdManifest = "/etc/kubernetes/manifests/etcd.yaml"

type podSpec struct {
	Containers []container
	Volumes    []struct {
		Name     string
		HostPath struct{ Path string } `yaml:"hostPath"`
	}
}

type container struct {
	Command, Args []string
	VolumeMounts  []struct {
		Name      string
		MountPath string `yaml:"mountPath"`
		SubPath   string `yaml:"subPath"`
	} `yaml:"volumeMounts"`
}

// etcdDataElsewhere lists the folders of etcd's static Pod that are not among cleanedPaths.
func (h Host) etcdDataElsewhere() (paths []string) {
	var pod struct{ Spec podSpec }
	_ = yaml.Unmarshal(h.read(etcdManifest), &pod) // the kubelet ran no broken one
	for _, c := range pod.Spec.Containers {
		words := slices.Concat(c.Command, c.Args)
		for i, word := range words {
			flag, path, joined := strings.Cut(word, "=")
			if !joined && i+1 < len(words) {
				path = words[i+1]
			}
			if flag != "--data-dir" && flag != "--wal-dir" || !filepath.IsAbs(path) {
				continue
			}
			path = pod.Spec.onHost(c, filepath.Clean(path))
			if !rootfs.WithinAny(path, cleanedPaths) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// onHost follows a container's path through its innermost hostPath volume.
func (p podSpec) onHost(c container, path string) string {
	found, longest := path, 0
	for _, m := range c.VolumeMounts {
		point := filepath.Clean(m.MountPath)
		for _, v := range p.Volumes {
			if v.Name == m.Name && v.HostPath.Path != "" && rootfs.Within(path, point) && len(point) > longest {
				found, longest = filepath.Join(v.HostPath.Path, m.SubPath, path[len(point):]), len(point)
			}
		}
	}
	return found
}

// WithEtcdDataOn returns the host whose cleaning also removes etcd's data on mounts that are the tenant's.
func (h Host) WithEtcdDataOn(points []string) Host {
	for _, path := range h.node.EtcdData {
		if to, err := h.follow(path); err == nil && rootfs.WithinAny(to, points) {
			h.node.Moves = slices.Concat(h.node.Moves, []Move{{From: "/var/lib/etcd", To: to, ByOption: true}})
		}
	}
	return h
}

// CheckEtcdData returns an error while the node's files have led to etcd data that is not
// kept. Nothing removes it: a tenant's manifest could name any folder.
func (h Host) CheckEtcdData() error {
	tree, err := rootfs.Open(h.sys)
	if err != nil {
		return err
	}
	defer tree.Close()
	for _, path := range h.node.EtcdData {
		if h.kept(path) {
			continue
		}
		var entries []fs.DirEntry
		name, err := tree.Resolve(path)
		if err == nil {
			entries, err = fs.ReadDir(tree.FS(), string(name))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("check etcd's folder %s: %w; mend it, or list it in clean.keepPaths", path, err)
		}
		for _, e := range entries {
			if e.Name() != lostAndFound && !h.kept(filepath.Join(path, e.Name())) && !h.kept(filepath.Join(name.Path(), e.Name())) {
				return fmt.Errorf("etcd kept its data in %s, which is not empty and which cleaning never deletes; "+
					"empty it, or list it in clean.keepPaths", path)
			}
		}
	}
	return nil
}
