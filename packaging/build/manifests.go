package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// The manifests and the chart name this image before a release.
const (
	sourceRepository = "localhost/hostlease-coordinator"
	sourceImage      = sourceRepository + ":dev"
)

// gateVariable gets a value for clusterctl alone, since kubectl substitutes nothing.
// clusterctl takes a variable with an empty default for a required one, hence the quotes.
const (
	gateVariable      = "            - name: GATE_URL\n"
	gateForClusterctl = gateVariable + `              value: ${HOSTLEASE_GATE_URL:=""}` + "\n"
)

func (r release) manifests(context.Context) error {
	const components = "infrastructure-components.yaml"
	provider := "infrastructure-hostlease/v" + r.version + "/"
	// The namespace goes with the CRDs: deleting either deletes Hosts.
	files := map[string][]string{
		"crds.yaml":                  {"manifests/namespace.yaml", "crds/*.yaml"},
		"coordinator.yaml":           {"manifests/coordinator.yaml"},
		"gate-loadbalancer.yaml":     {"manifests/gate-loadbalancer.yaml"},
		"openshift.yaml":             {"manifests/openshift.yaml"},
		"monitoring/alerts.yaml":     {"monitoring/alerts.yaml"},
		"monitoring/dashboard.json":  {"monitoring/dashboard.json"},
		"monitoring/podmonitor.yaml": {"monitoring/podmonitor.yaml"},

		provider + components: {"manifests/namespace.yaml", "crds/*.yaml", "manifests/coordinator.yaml"},
	}
	forClusterctl, _ := filepath.Glob("packaging/clusterctl/*.yaml") // the pattern is valid
	for _, path := range forClusterctl {
		files[provider+filepath.Base(path)] = []string{"clusterctl/" + filepath.Base(path)}
	}
	for name, patterns := range files {
		text, err := concatenate(patterns)
		if err != nil {
			return err
		}
		if name == provider+components {
			if !bytes.Contains(text, []byte(gateVariable)) {
				return errors.New("packaging/manifests/coordinator.yaml has no GATE_URL for clusterctl's variable; see gateVariable in packaging/build")
			}
			text = bytes.Replace(text, []byte(gateVariable), []byte(gateForClusterctl), 1)
		}
		if err := r.write(name, bytes.ReplaceAll(text, []byte(sourceImage), []byte(r.imageTag()))); err != nil {
			return err
		}
	}
	return nil
}

func concatenate(patterns []string) ([]byte, error) {
	var documents [][]byte
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join("packaging", pattern)) // the patterns are valid
		if len(paths) == 0 {
			return nil, fmt.Errorf("packaging/%s is missing; run 'make package' in the root of the repository", pattern)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			documents = append(documents, bytes.TrimPrefix(text, []byte("---\n")))
		}
	}
	return bytes.Join(documents, []byte("---\n")), nil
}
