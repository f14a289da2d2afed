// Command reference prints docs/reference.md, from the CRDs and the agent's
// commented config. Run it from the root of the repository.
package main

import (
	"cmp"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

func main() {
	fmt.Print("# Reference\n\n`make generate` writes this page.\n\n## agent.yaml\n\n",
		"The packages install this as `/usr/share/doc/hostlease-agent/agent.yaml`.\n[The agent](reference/agent.md#config) explains each key.\n\n",
		"```yaml\n", string(read("packaging/agent/agent.yaml")), "```\n")
	paths, _ := filepath.Glob("packaging/crds/*.yaml") // the pattern is valid
	for _, path := range paths {
		var crd apiextensions.CustomResourceDefinition
		if err := yaml.Unmarshal(read(path), &crd); err != nil {
			log.Fatalf("%s: %v", path, err)
		}
		for _, version := range crd.Spec.Versions {
			schema := version.Schema.OpenAPIV3Schema
			fmt.Printf("\n## %s\n\n`%s/%s`. %s\n\n| Field | Type | |\n|---|---|---|\n", crd.Spec.Names.Kind, crd.Spec.Group, version.Name, oneLine(schema.Description))
			printFields("spec", schema.Properties["spec"])
			printFields("status", schema.Properties["status"])
		}
	}
}

func read(path string) []byte {
	text, err := os.ReadFile(path)
	if err != nil {
		log.Fatal(err)
	}
	return text
}

// standard are the fields whose insides Kubernetes documents.
var standard = []string{"conditions", "hostSelector", "addresses"}

func printFields(path string, parent apiextensions.JSONSchemaProps) {
	if parent.Items != nil {
		path, parent = path+"[]", *parent.Items.Schema
	}
	for _, name := range slices.Sorted(maps.Keys(parent.Properties)) {
		field := parent.Properties[name]
		kind := []string{cmp.Or(field.Type, "quantity")}
		for _, value := range field.Enum {
			kind = append(kind, "`"+strings.Trim(string(value.Raw), `"`)+"`")
		}
		fmt.Printf("| `%s.%s` | %s | %s |\n", path, name, strings.Join(kind, " "), oneLine(field.Description))
		if !slices.Contains(standard, name) {
			printFields(path+"."+name, field)
		}
	}
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
