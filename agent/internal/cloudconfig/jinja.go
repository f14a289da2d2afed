package cloudconfig

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
)

// Variables are what a template may ask for.
type Variables struct {
	Host, ProviderID string
	// Addresses has the Node's address first.
	Addresses []string
}

var (
	openingPattern  = regexp.MustCompile(`\{[{%#]`)
	rawPattern      = regexp.MustCompile(`(?s)^\{%\s*raw\s*%\}(.*?)\{%\s*endraw\s*%\}`)
	literalPattern  = regexp.MustCompile(`^\{\{\s*(?:'([^'\\\n]*)'|"([^"\\\n]*)")\s*\}\}`)
	variablePattern = regexp.MustCompile(`^\{\{\s*([A-Za-z_]\w{0,39}(?:\.\w{1,40}|\[['"][\w-]{1,40}['"]\]){0,6})\s*(\}\}|\|\s*\w{1,40})?`)
	keywordPattern  = regexp.MustCompile(`^\{%[-+]?\s*([a-z]{1,12})`)
	subscripts      = strings.NewReplacer(`['`, ".", `["`, ".", `']`, "", `"]`, "", "-", "_")
)

// render does the part of jinja that needs no evaluation. It comes before the
// YAML is read, since a value that starts with {{ is none.
func render(text string, vars Variables) (string, error) {
	var out strings.Builder
	for rest := text; ; {
		at := openingPattern.FindStringIndex(rest)
		if at == nil {
			return out.String() + rest, nil
		}
		out.WriteString(rest[:at[0]])
		rest = rest[at[0]:]
		result, length, err := vars.evaluate(rest)
		if err != nil {
			line := 1 + strings.Count(text[:len(text)-len(rest)], "\n")
			return "", fmt.Errorf("line %d: %w; use a variable such as ds.meta_data.hostname, provider_id or ds.meta_data.local_ipv4, "+
				"or put text that is no jinja between {%% raw %%} and {%% endraw %%}", line, err)
		}
		out.WriteString(result)
		rest = rest[length:]
	}
}

// evaluate takes the expression at the start of text.
func (v Variables) evaluate(text string) (result string, length int, err error) {
	if m := rawPattern.FindStringSubmatch(text); m != nil {
		return m[1], len(m[0]), nil
	}
	if m := literalPattern.FindStringSubmatch(text); m != nil {
		return m[1] + m[2], len(m[0]), nil
	}
	if m := keywordPattern.FindStringSubmatch(text); m != nil {
		return "", 0, fmt.Errorf("the jinja statement {%% %s %%} is not supported", m[1])
	}
	switch m := variablePattern.FindStringSubmatch(text); {
	case m == nil:
		return "", 0, fmt.Errorf("the jinja that starts with %s is not supported", text[:2])
	case m[2] == "}}":
		result, err := v.lookUp(m[1])
		return result, len(m[0]), err
	default:
		return "", 0, fmt.Errorf("the jinja expression {{ %s ... }} is not supported", strings.TrimSpace(m[1]+" "+m[2]))
	}
}

func (v Variables) lookUp(variable string) (string, error) {
	name := subscripts.Replace(variable)
	for _, prefix := range []string{"ds.meta_data.", "v1."} {
		if short, ok := strings.CutPrefix(name, prefix); ok {
			name = short
			break
		}
	}
	switch name {
	case "hostname", "local_hostname", "public_hostname", "name", "instance_id":
		return v.Host, nil
	case "provider_id", "providerid":
		return v.ProviderID, nil
	case "local_ipv4", "local_ipv6":
		for _, address := range v.Addresses {
			if ip, err := netip.ParseAddr(address); err == nil && ip.Is4() == (name == "local_ipv4") {
				return address, nil
			}
		}
		return "", errors.New("the host has no address for the jinja variable " + variable)
	}
	return "", fmt.Errorf("the jinja variable %s is not supported", variable)
}
