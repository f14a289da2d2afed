package manual

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// foreign are the programs of which only the shell's syntax and our paths are checked.
var foreign = strings.Fields(`ansible-playbook apt apt-get base64 cat cd chmod chown cp ctr curl date dnf dpkg echo install
	grep head journalctl jq kubeadm less ln mkdir mv oc printf rm rpm scp sed set systemctl tail tar tee touch umask`)

// unknownValue stands for what the shell would expand.
const unknownValue = "VALUE"

var placeholder = regexp.MustCompile(`^[A-Z_]+…?$|` + unknownValue)

// checkScript checks every command of a script, also those in pipes and substitutions.
func checkScript(script string) error {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return err
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			var words []string
			for _, word := range call.Args {
				words = append(words, literal(word))
			}
			err = errors.Join(err, checkCall(words))
		}
		return true
	})
	return err
}

// literal takes the quotes off a word, and expands nothing.
func literal(word *syntax.Word) string {
	var plain func([]syntax.WordPart) []syntax.WordPart
	plain = func(parts []syntax.WordPart) (out []syntax.WordPart) {
		for _, part := range parts {
			switch part := part.(type) {
			case *syntax.Lit, *syntax.SglQuoted:
				out = append(out, part)
			case *syntax.DblQuoted:
				out = append(out, &syntax.DblQuoted{Parts: plain(part.Parts)})
			default:
				out = append(out, &syntax.Lit{Value: unknownValue})
			}
		}
		return out
	}
	text, _ := expand.Literal(&expand.Config{}, &syntax.Word{Parts: plain(word.Parts)}) // only an expansion can fail
	return text
}

func checkCall(words []string) error {
	name := path.Base(words[0])
	switch {
	case name == "sudo" && len(words) > 1:
		return checkCall(words[1:])
	case name == "ssh" && len(words) > 2:
		return checkScript(strings.Join(words[2:], " "))
	case name == unknownValue, slices.Contains(foreign, name):
		return checkPaths(words)
	case !isChecked(name):
		return fmt.Errorf("%s is no program that this test knows; add another's program to the list foreign", name)
	}
	return checkCommand(words, !slices.ContainsFunc(words, placeholder.MatchString))
}

var synopsis = strings.NewReplacer("[", "", "]", "", "…", "", `\|`, "|", `"`, "", "'", "")

// checkInline checks a code span if it is a path or names a command, with or without our program.
func checkInline(code string) error {
	code, _, _ = strings.Cut(synopsis.Replace(code), " | ")
	words := strings.Fields(code)
	for i := range words {
		words[i], _, _ = strings.Cut(words[i], "|") // the first of on|off
	}
	if len(words) < 2 {
		return checkPaths(words)
	}
	if isChecked(path.Base(words[0])) {
		return checkCommand(words, false)
	}
	var faults error
	for _, own := range ownPrograms {
		if slices.Contains(own.commands, words[0]) {
			err := checkCommand(append([]string{own.name}, words...), false)
			if err == nil {
				return nil
			}
			faults = errors.Join(faults, err)
		}
	}
	return faults
}

func checkOwnFlag(code string) error {
	flag := strings.FieldsFunc(code, func(r rune) bool { return r == ' ' || r == '=' })[0]
	if !slices.ContainsFunc(ownPrograms, func(own *ownProgram) bool { return slices.Contains(own.flags, flag) }) {
		return fmt.Errorf("no command of ours has the flag %s", flag)
	}
	return nil
}

func isChecked(name string) bool {
	_, ok := programs[name]
	return ok || name == "make"
}

// checkCommand asks the program's own parser. Only a whole command must have its arguments.
func checkCommand(words []string, whole bool) (err error) {
	name, args := path.Base(words[0]), words[1:]
	if name == "kubectl" && len(args) > 0 && args[0] == "hostlease" {
		name, args = plugin, args[1:]
	}
	switch {
	case name == "make":
		err = checkMake(args)
	case name == "helm" && programs[name] == "": // TestHelmIsThere says so
	case name == "helm":
		err = errors.Join(checkUsage(name, args), checkHelmValues(args))
	case name == "kubectl":
		err = errors.Join(checkUsage(name, args), checkResource(args))
	case whole && strings.Contains(name, "hostlease"):
		_, err = run(name, args)
	default:
		err = checkUsage(name, args)
	}
	if err := errors.Join(err, checkPaths(words)); err != nil {
		return fmt.Errorf("%s: %w", strings.Join(words, " "), err)
	}
	return nil
}

var groupHelp = regexp.MustCompile(`Use "(.*) [\[<]command[\]>] --help"`)

// checkUsage asks for the command's help, which cobra gives after it has parsed the flags.
func checkUsage(name string, args []string) error {
	asked := []string{"--help=true"} // first, where no flag can take it for its value
	for _, arg := range args {
		if placeholder.MatchString(arg) && !strings.HasPrefix(arg, "-") {
			arg = "0" // a name, a number and a duration alike
		}
		asked = append(asked, arg)
	}
	help, err := run(name, asked)
	if err != nil && !strings.Contains(err.Error(), "flag needs an argument") {
		return err
	}
	// An unknown subcommand gets the help of its group.
	if group := groupHelp.FindStringSubmatch(help); group != nil {
		for i, arg := range args {
			isValue := i > 0 && strings.HasPrefix(args[i-1], "-") && !strings.Contains(args[i-1], "=")
			if !isValue && !strings.HasPrefix(arg, "-") && !placeholder.MatchString(arg) && !slices.Contains(strings.Fields(group[1]), arg) {
				return fmt.Errorf("%s has no command %s", group[1], arg)
			}
		}
	}
	return nil
}

// checkHelmValues renders the chart, whose schema refuses an unknown value.
func checkHelmValues(args []string) error {
	var values []string
	for i, arg := range args {
		if i > 0 && args[i-1] == "--set" {
			values = append(values, "--set", arg)
		}
	}
	if values == nil {
		return nil
	}
	_, err := run("helm", append([]string{"template", "hostlease", filepath.Join(root, "packaging/chart/hostlease")}, values...))
	return err
}

func checkMake(args []string) error {
	makefile, err := os.ReadFile(filepath.Join(root, "Makefile"))
	for _, arg := range args {
		want := "\n" + arg + ":"
		if variable, _, ok := strings.Cut(arg, "="); ok {
			want = "$(" + variable + ")"
		}
		if !strings.Contains(strings.ReplaceAll(string(makefile), ":v%=%", ""), want) {
			err = errors.Join(err, fmt.Errorf("the Makefile has no %s", strings.TrimSpace(want)))
		}
	}
	return err
}

var (
	ownPath = regexp.MustCompile(`^(bin|dist|packaging|lab|docs)/[\w./-]*$`)
	// Building these takes minutes. lab/hosts installs them by the manual's commands.
	compiled = regexp.MustCompile(`^dist/(hostlease-agent.*\.(deb|rpm)|hostlease-coordinator\.tar|kubectl-hostlease.*)$`)
)

func checkPaths(words []string) (err error) {
	for _, word := range words {
		if !ownPath.MatchString(word) || compiled.MatchString(word) {
			continue
		}
		in := root
		if strings.HasPrefix(word, "dist/") || strings.HasPrefix(word, "bin/") {
			in = built
		}
		if _, missing := os.Stat(filepath.Join(in, word)); missing != nil {
			err = errors.Join(err, fmt.Errorf("%s is neither in the repository nor built from it", word))
		}
	}
	return err
}
