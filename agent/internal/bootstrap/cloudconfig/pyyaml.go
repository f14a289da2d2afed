package cloudconfig

import (
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// oldBool is what YAML 1.1 takes for true or false.
var oldBool = regexp.MustCompile(`^([Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF|[Tt]rue|TRUE|[Ff]alse|FALSE)$`)

const (
	skipsAll = "for which cloud-init would skip all the data"
	// tabMark stands in for a tab, so that the parser shows where one is.
	tabMark = "\uE009"
)

// checkForPyYAML refuses what our parser takes and cloud-init's does not.
func checkForPyYAML(text string, document *yaml.Node) error {
	const orSpaces = "a tab outside quotes and blocks, " + skipsAll + "; write spaces"
	if strings.Contains(text, "\t") {
		document = &yaml.Node{}
		if err := yaml.Unmarshal([]byte(strings.ReplaceAll(text, "\t", tabMark)), document); err != nil {
			return fmt.Errorf("it has %s", orSpaces)
		}
	}
	anchors := map[string]bool{}
	for nodes := []*yaml.Node{document}; len(nodes) > 0; nodes = append(nodes[1:], nodes[0].Content...) {
		switch n, plain := nodes[0], nodes[0].Kind == yaml.ScalarNode && nodes[0].Style == 0; {
		case n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.ShortTag(), "!!"):
			return fmt.Errorf("a value on line %d starts with !, which makes it a YAML tag, %s; put it in quotes", n.Line, skipsAll)
		case plain && strings.Contains(n.Value, tabMark):
			return fmt.Errorf("line %d has %s", n.Line, orSpaces)
		case plain && n.Value == "=":
			return fmt.Errorf("a value on line %d is a bare =, %s; put it in quotes", n.Line, skipsAll)
		case anchors[n.Anchor]:
			return fmt.Errorf("line %d repeats an anchor, %s; rename it", n.Line, skipsAll)
		}
		anchors[nodes[0].Anchor] = nodes[0].Anchor != ""
	}
	return nil
}
