package cli

import (
	"testing"

	"github.com/spf13/cobra"
)

func TestAdviceLeadsToTheSameCluster(t *testing.T) {
	const ours, theirs = "'hostlease-coordinator host retire h'", "'kubectl delete node n'"
	for _, tc := range []struct{ flag, text, want string }{
		{"--namespace=n", "run " + ours, "run 'kubectl hostlease host retire h'"},
		{"--context=prod", "the Host's " + ours + " or " + theirs, "the Host's 'kubectl hostlease host retire h --context=prod' or 'kubectl delete node n --context=prod'"},
		{"--kubeconfig=/my $files", theirs, `'kubectl delete node n --kubeconfig=/my\ \$files'`},
		{"--context=prod", theirs + " in Cluster c", theirs + " in Cluster c"},
		{"--context=prod", "'kubectl config get-contexts'", "'kubectl config get-contexts'"},
	} {
		root := newRoot(pluginFile, func(*Cluster) *cobra.Command { return &cobra.Command{Use: "run"} })
		if err := root.ParseFlags([]string{tc.flag}); err != nil {
			t.Fatal(err)
		}
		if got := advise(root, tc.text); got != tc.want || advise(root, got) != got {
			t.Errorf("%s: got %s, and then %s; want %s", tc.flag, got, advise(root, got), tc.want)
		}
	}
}
