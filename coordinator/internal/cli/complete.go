package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// completionTimeout keeps a cluster that is out of reach from hanging the shell.
const completionTimeout = 5 * time.Second

// candidates are the words that may stand in a place. Completion has no place for an error.
type candidates func(context.Context) []string

func (all candidates) starting(ctx context.Context, prefix string, given ...string) ([]string, cobra.ShellCompDirective) {
	unfit := func(word string) bool { return !strings.HasPrefix(word, prefix) || slices.Contains(given, word) }
	return slices.DeleteFunc(all(ctx), unfit), cobra.ShellCompDirectiveNoFileComp
}

func completeFlag(cmd *cobra.Command, flag string, all candidates) {
	// It fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(flag, func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		return all.starting(cmd.Context(), prefix)
	})
}

// completeHosts offers each Host once, in every position that the command takes.
func (c *Cluster) completeHosts(cmd *cobra.Command, given []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(given) > 0 && !strings.Contains(cmd.Use, "NAME...") || cmd.Flags().Changed("selector") {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return candidates(c.hostNames).starting(cmd.Context(), prefix, given...)
}

func (c *Cluster) contextNames(context.Context) []string {
	config, _ := c.flags.ToRawKubeConfigLoader().RawConfig()
	return slices.Sorted(maps.Keys(config.Contexts))
}

func (c *Cluster) userNames(context.Context) []string {
	config, _ := c.flags.ToRawKubeConfigLoader().RawConfig()
	return slices.Sorted(maps.Keys(config.AuthInfos))
}

func (c *Cluster) namespaceNames(ctx context.Context) []string {
	return c.objectNames(ctx, corev1.SchemeGroupVersion.WithKind("NamespaceList"))
}

func (c *Cluster) hostNames(ctx context.Context) []string {
	return c.objectNames(ctx, hostListKind)
}

func (c *Cluster) objectNames(ctx context.Context, list schema.GroupVersionKind) []string {
	*c.flags.Timeout = completionTimeout.String() // discovery takes no context
	api, err := c.connect()
	if err != nil {
		return nil
	}
	names, _ := api.names(ctx, list)
	return names
}

var hostListKind = v1alpha1.GroupVersion.WithKind("HostList")

// names fetches no more than the objects' metadata.
func (c apiClient) names(ctx context.Context, kind schema.GroupVersionKind, options ...client.ListOption) (names []string, _ error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(kind)
	err := c.List(ctx, &list, append(options, client.InNamespace(c.namespace))...)
	for _, o := range list.Items {
		names = append(names, o.Name)
	}
	return names, err
}
