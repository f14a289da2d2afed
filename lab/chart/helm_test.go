// Package chart holds the Helm chart to the plain manifests.
package chart

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/hostlease/hostlease/lab/internal/testneed"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

const (
	packaging = "../../packaging/"
	source    = packaging + "chart/hostlease"
	noCluster = os.DevNull
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func needHelm(t *testing.T) {
	t.Helper()
	_, err := exec.LookPath("helm")
	testneed.Met(t, "helm, which conda-forge has as kubernetes-helm", err)
	must(t, tools.DependOnCheckout())
}

// run keeps a program from the user's own cluster and settings.
func run(t *testing.T, kubeconfig, input, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + kubeconfig}
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %q: %w\n%s", program, args, err, &stderr)
	}
	return string(out), err
}

func template(t *testing.T, chart, namespace, values string) (string, error) {
	return run(t, noCluster, values, "helm", "template", "fleet", chart, "--namespace="+namespace, "--values=-")
}

type object = unstructured.Unstructured

// objects are keyed by KIND/NAME.
type objects map[string]*object

func parse(t *testing.T, text string) objects {
	t.Helper()
	all := objects{}
	for decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader("---\n"+text), 4096); ; {
		o := &object{}
		err := decoder.Decode(&o.Object)
		if errors.Is(err, io.EOF) {
			return all
		}
		must(t, err)
		key := o.GetKind() + "/" + o.GetName()
		if all[key] != nil {
			t.Fatalf("%s is there twice", key)
		}
		if len(o.Object) > 0 {
			all[key] = o
		}
	}
}

// render returns the chart's objects without all that it may add to the plain manifests: three labels and one annotation.
func render(t *testing.T, chart, namespace, values string) objects {
	t.Helper()
	text, err := template(t, chart, namespace, values)
	must(t, err)
	all := parse(t, text)
	for key, o := range all {
		take := func(field, name string) string {
			entries, _, _ := unstructured.NestedStringMap(o.Object, "metadata", field)
			if unstructured.RemoveNestedField(o.Object, "metadata", field, name); len(entries) == 1 && entries[name] != "" {
				unstructured.RemoveNestedField(o.Object, "metadata", field)
			}
			return entries[name]
		}
		for _, label := range []string{"app.kubernetes.io/managed-by", "app.kubernetes.io/instance", "helm.sh/chart"} {
			if take("labels", label) == "" {
				t.Errorf("%s lacks the label %s", key, label)
			}
		}
		holdsHosts := o.GetKind() == "Namespace" || o.GetKind() == "CustomResourceDefinition"
		if kept := take("annotations", "helm.sh/resource-policy") == "keep"; kept != holdsHosts {
			t.Errorf("%s outlasts 'helm uninstall': %t, want %t", key, kept, holdsHosts)
		}
	}
	return all
}

// read joins the files that match the patterns into one stream of YAML documents.
func read(t *testing.T, folder string, patterns ...string) string {
	t.Helper()
	var documents []string
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join(folder, pattern)) // the patterns are valid
		if len(paths) == 0 {
			t.Fatalf("%s has no %s", folder, pattern)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			must(t, err)
			documents = append(documents, string(text))
		}
	}
	return strings.Join(documents, "---\n")
}
