package cli

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
)

// outputFlag is -o.
type outputFlag struct {
	plain string
	json  bool
}

// addTo takes the name of the format that is for people.
func (o *outputFlag) addTo(cmd *cobra.Command, plain string) {
	o.plain = plain
	cmd.Flags().VarP(o, "output", "o", plain+" or json")
	completeFlag(cmd, "output", func(context.Context) []string { return []string{plain, "json"} })
}

func (*outputFlag) Type() string { return "format" }

func (o *outputFlag) String() string {
	if o.json {
		return "json"
	}
	return o.plain
}

func (o *outputFlag) Set(format string) error {
	if o.json = format == "json"; !o.json && format != o.plain {
		return errors.New("write " + o.plain + " or json")
	}
	return nil
}

func writeJSON[T any](out io.Writer, report T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}

// selectorFlag is -l. It never selects more than was meant, as an unset shell variable or a second -l would.
type selectorFlag struct{ labels.Selector }

func (s *selectorFlag) given() bool { return s.Selector != nil }

func (*selectorFlag) Type() string { return "labels" }

func (s *selectorFlag) String() string {
	if !s.given() {
		return ""
	}
	return s.Selector.String()
}

func (s *selectorFlag) Set(text string) error {
	parsed, err := labels.Parse(text)
	switch {
	case err != nil:
		return err
	case parsed.Empty():
		return errors.New("it is empty, which would select every Host; write labels such as rack=r1")
	case s.given() && s.String() != parsed.String(): // completion parses the flags twice
		return errors.New("it is given twice; join the labels with a comma")
	}
	s.Selector = parsed
	return nil
}
