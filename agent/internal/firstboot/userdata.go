package firstboot

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hostlease/hostlease/lease"
)

var (
	templateLine = regexp.MustCompile(`^(?i)##[ \t]*template:[ \t]*jinja\s*\n`)
	expression   = regexp.MustCompile(`(?s)\{\{.*?\}\}|\{#.*?#\}`)
	// In place these short names work too. cloud-init would put a complaint in their place, and go on.
	shortName = regexp.MustCompile(`\{\{\s*(?:v1\.)?((?:local_|public_)?hostname|name|provider_?id|local_ipv[46])\s*\}\}`)
	yamlLine  = regexp.MustCompile(`line \d+`)
)

// contentType checks what cloud-init would skip with only a warning.
func contentType(r Request) (string, error) {
	user := r.UserData
	if r.Format == lease.Script {
		if !bytes.HasPrefix(user, []byte("#!")) {
			return "", errors.New("the script does not start with #!; put a line such as #!/bin/sh first")
		}
		return "text/x-shellscript", nil
	}
	header := templateLine.Find(user)
	if !bytes.HasPrefix(bytes.TrimSpace(user[len(header):]), []byte("#cloud-config")) {
		return "", errors.New("the cloud-config has no #cloud-config line; put one first, or after '## template: jinja'")
	}
	if header == nil {
		return "text/cloud-config", checkYAML(user)
	}
	if bytes.Contains(user, []byte("{%")) {
		return "text/jinja2", nil // only jinja can say what its statements make of it
	}
	for _, match := range shortName.FindAllSubmatch(user, -1) {
		// cloud-init does have this one, but cuts it at the first dot.
		if name := string(match[1]); name != "local_hostname" || strings.Contains(r.Config.Name, ".") {
			return "", fmt.Errorf("cloud-init cannot fill in %s; write {{ ds.meta_data.%s }}", match[0], name)
		}
	}
	return "text/jinja2", checkYAML(expression.ReplaceAllFunc(user, func(found []byte) []byte {
		if found[1] == '#' {
			return nil
		}
		return []byte("x")
	}))
}

func checkYAML(text []byte) error {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		// The parser's words may quote a secret.
		return fmt.Errorf("the cloud-config is not valid YAML; mend it near %s", yamlPlace(err))
	}
	if len(document.Content) > 0 && document.Content[0].Kind != yaml.MappingNode && document.Content[0].ShortTag() != "!!null" {
		return errors.New("the cloud-config has no keys at its top; write lines of 'key: value'")
	}
	return nil
}

func yamlPlace(err error) string {
	if line := yamlLine.FindString(err.Error()); line != "" {
		return line
	}
	return "its start, or an alias"
}
