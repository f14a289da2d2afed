package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/internal/kube"
)

// Cluster is where a command acts, as kubectl's own flags say.
type Cluster struct {
	flags *genericclioptions.ConfigFlags
}

func newCluster(root *cobra.Command) *Cluster {
	// With no kubeconfig, cli-runtime would dial localhost:8080. It would do so in a Pod too, given any flag.
	clientcmd.ClusterDefaults.Server = ""
	c := &Cluster{genericclioptions.NewConfigFlags(false)}
	c.flags.ClusterName = nil // 'adopt --cluster' names a Cluster API Cluster
	flags := root.PersistentFlags()
	c.flags.AddFlags(flags)
	flags.Lookup("namespace").Usage = "The namespace of the Hosts (default: the context's, else the Pod's)"
	flags.Lookup("cache-dir").Hidden = true // nothing is cached
	completeFlag(root, "context", c.contextNames)
	completeFlag(root, "user", c.userNames)
	completeFlag(root, "namespace", c.namespaceNames)

	help := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		if cmd != root { // the rest would bury a command's own flags
			flags.VisitAll(func(f *pflag.Flag) { f.Hidden = f.Name != "kubeconfig" && f.Name != "context" && f.Name != "namespace" })
		}
		help(cmd, args)
	})
	return c
}

// Load reads the kubeconfig.
func (c *Cluster) Load() (config *rest.Config, namespace string, err error) {
	loader := c.flags.ToRawKubeConfigLoader()
	if config, err = loader.ClientConfig(); err == nil {
		namespace, _, err = loader.Namespace()
	}
	if clientcmd.IsEmptyConfig(err) {
		err = errors.New("no context is chosen that names a server")
	}
	if err != nil {
		return nil, "", fmt.Errorf("find the cluster: %w; name a kubeconfig with --kubeconfig or KUBECONFIG, and see 'kubectl config get-contexts' for --context", err)
	}
	if problems := validation.IsDNS1123Label(namespace); len(problems) > 0 {
		return nil, "", fmt.Errorf("--namespace %q: %s", namespace, strings.Join(problems, "; "))
	}
	if *c.flags.Impersonate != "" && config.Impersonate.UserName == "" { // client-go drops it for a Pod's service account
		return nil, "", errors.New("--as needs a kubeconfig; name one with --kubeconfig or KUBECONFIG")
	}
	config.UserAgent = programName + "/" + strings.Trim(version(), "()")
	config.QPS = -1 // the workers are few, and the API server has its own fairness
	return config, namespace, nil
}

// apiClient acts in one namespace.
type apiClient struct {
	client.WithWatch
	namespace string
}

func (c *Cluster) connect() (apiClient, error) {
	config, namespace, err := c.Load()
	if err != nil {
		return apiClient{}, err
	}
	connected, err := kube.NewClient(config)
	return apiClient{connected, namespace}, err
}

// run makes a command's RunE. All that fails in work is a failure, so check the usage in Args.
func (c *Cluster) run(work func(*cobra.Command, apiClient, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		api, err := c.connect()
		if err != nil {
			return err
		}
		return Failed(work(cmd, api, args))
	}
}
