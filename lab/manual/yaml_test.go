package manual

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// checkYAML tells by each document's first key what it is.
func checkYAML(code string) (err error) {
	if strings.HasPrefix(code, "#") && strings.Contains(code, "#cloud-config\n") {
		err = checkCloudConfig(code)
		code = jinja.ReplaceAllString(code, unknownValue)
	}
	for decoder := yaml.NewDecoder(strings.NewReader(code)); ; {
		var document yaml.Node
		if broken := decoder.Decode(&document); errors.Is(broken, io.EOF) {
			return err
		} else if broken != nil {
			return errors.Join(err, broken)
		}
		err = errors.Join(err, checkCommandsIn(&document))
		if !strings.Contains(code, "#cloud-config\n") {
			err = errors.Join(err, checkDocument(document.Content[0]))
		}
	}
}

func checkDocument(node *yaml.Node) error {
	if node.Kind == yaml.SequenceNode && slices.ContainsFunc(node.Content, isPlay) {
		return nil // Ansible's, of which only the commands are ours
	}
	var document object
	if err := node.Decode(&document); err != nil || len(document) == 0 {
		return errors.Join(errors.New("this YAML is no manifest, config or play"), err)
	}
	first := node.Content[0].Value
	if whole, ok := fragments[first]; ok {
		return checkFragment(whole, document)
	}
	switch first {
	case "apiVersion":
		return dryRun(document)
	case "providers":
		return withFile(document, func(file string) error {
			_, err := run("clusterctl", []string{"config", "repositories", "--config", file})
			return err
		})
	}
	return checkAgentConfig(document)
}

func isPlay(node *yaml.Node) bool {
	var play struct{ Hosts string }
	return node.Decode(&play) == nil && play.Hosts != ""
}

// checkAgentConfig has the agent load the config, and then look in an empty folder for one that runs.
func checkAgentConfig(config object) error {
	if config["etcd"] == nil {
		config["etcd"] = object{"endpoints": []string{"https://leases.example:2379"}, "certFile": "tls.crt", "keyFile": "tls.key"}
	}
	config["stateDir"] = "state"
	return withFile(config, func(file string) error {
		const noAgentRuns = 1 // a wrong config is 2
		if _, err := run(agent, []string{"status", "--config", file}, reallyRun); exitStatus(err) != noAgentRuns {
			return errors.Join(errors.New("as agent.yaml; a manifest's fragment needs a row in the table fragments"), err)
		}
		return nil
	})
}

func exitStatus(err error) int {
	var exit interface{ ExitCode() int }
	if errors.As(err, &exit) {
		return exit.ExitCode()
	}
	return 0
}

func checkCloudConfig(code string) error {
	return withText(code, func(file string) error {
		_, err := run(agent, []string{"bootstrap", "check", file, "--variable", "provisioningIP=192.0.2.7"}, reallyRun)
		return err
	})
}

var (
	jinja       = regexp.MustCompile(`\{\{.*?\}\}`)
	commandKeys = []string{"bootcmd", "runcmd", "preKubeadmCommands", "ansible.builtin.command", "ansible.builtin.shell", "cmd"}
)

// checkCommandsIn finds the commands of cloud-init, kubeadm and Ansible.
func checkCommandsIn(node *yaml.Node) (err error) {
	for i, child := range node.Content {
		var key string
		if node.Kind == yaml.MappingNode && i%2 == 1 {
			key = node.Content[i-1].Value
		}
		switch {
		case key == "argv", slices.Contains(commandKeys, key) && child.Kind == yaml.ScalarNode:
			err = errors.Join(err, checkEntry(child))
		case slices.Contains(commandKeys, key) && child.Kind == yaml.SequenceNode:
			for _, entry := range child.Content {
				err = errors.Join(err, checkEntry(entry))
			}
		default:
			err = errors.Join(err, checkCommandsIn(child))
		}
	}
	return err
}

// checkEntry takes a line of shell, or a list of words.
func checkEntry(entry *yaml.Node) error {
	var words []string
	for _, word := range entry.Content {
		words = append(words, jinja.ReplaceAllString(word.Value, unknownValue))
	}
	if words == nil {
		return checkScript(jinja.ReplaceAllString(entry.Value, unknownValue))
	}
	return checkCall(words)
}

func withFile(document object, use func(file string) error) error {
	text, err := yaml.Marshal(document)
	if err != nil {
		return err
	}
	return withText(string(text), use)
}

func withText(text string, use func(file string) error) error {
	folder, err := os.MkdirTemp(built, "")
	if err != nil {
		return err
	}
	file := filepath.Join(folder, "block.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		return err
	}
	return use(file)
}
