package manual

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/controller-runtime/pkg/client"
	strictjson "sigs.k8s.io/json"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
)

const namespace = "hostlease"

type object = map[string]any

// fragments has, for a fragment's first key, the whole object into which it goes.
var fragments = map[string]string{
	"spec":         `{apiVersion: hostlease.io/v1alpha1, kind: Host, <<: %s}`,
	"hostSelector": `{apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1, kind: HostleaseMachine, spec: %s}`,
	"providerSpec": `{apiVersion: machine.openshift.io/v1beta1, kind: Machine, spec: %s}`,
	"machineDeployments": `{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster,
		spec: {topology: {classRef: {name: hostlease}, version: v1.34.3, workers: %s}}}`,
}

var resources meta.RESTMapper

func startAPI(ctx context.Context) (err error) {
	if api, err = cluster.Start(ctx, cluster.OpenShift, cluster.ClusterAPIKinds); err != nil {
		return err
	}
	server, err := discovery.NewDiscoveryClientForConfig(api.Config)
	if err != nil {
		return err
	}
	groups, err := restmapper.GetAPIGroupResources(server)
	resources = restmapper.NewDiscoveryRESTMapper(groups)
	return errors.Join(err, api.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
}

func checkFragment(whole string, fragment object) error {
	text, err := json.Marshal(fragment)
	if err != nil {
		return err
	}
	var manifest object
	if err := yaml.Unmarshal(fmt.Appendf(nil, whole, text), &manifest); err != nil {
		return err
	}
	return dryRun(manifest)
}

func dryRun(manifest object) error {
	if err := checkProviderSpecs(manifest); err != nil {
		return err
	}
	u := &unstructured.Unstructured{Object: manifest}
	u.SetName(cmp.Or(u.GetName(), "example"))
	u.SetNamespace(namespace)
	return api.Client.Create(context.Background(), u, client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict))
}

// checkProviderSpecs reads what the API server takes unread.
func checkProviderSpecs(in object) (err error) {
	for key, value := range in {
		child, _ := value.(object)
		if key != "providerSpec" {
			err = errors.Join(err, checkProviderSpecs(child))
			continue
		}
		text, broken := json.Marshal(child["value"])
		unknown, wrong := strictjson.UnmarshalStrict(text, &v1alpha1.MachineProviderSpec{})
		err = errors.Join(append(unknown, err, broken, wrong)...)
	}
	return err
}

var verbsWithResource = []string{"annotate", "delete", "describe", "edit", "get", "label", "patch", "wait"}

// checkResource checks the resource that follows kubectl's verb, and the fields of a merge patch.
func checkResource(args []string) error {
	verb := slices.IndexFunc(args, func(arg string) bool { return slices.Contains(verbsWithResource, arg) })
	if verb < 0 || verb == len(args)-1 || strings.HasPrefix(args[verb+1], "-") {
		return nil
	}
	names, _, _ := strings.Cut(args[verb+1], "/")
	var kind schema.GroupVersionKind
	for name := range strings.SplitSeq(names, ",") {
		kinds, err := resources.KindsFor(schema.ParseGroupResource(name).WithVersion(""))
		if err != nil {
			return err
		}
		kind = kinds[0]
	}
	flag := slices.Index(args, "-p")
	if flag < 0 || flag == len(args)-1 {
		return nil
	}
	var patch unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(args[flag+1]), &patch.Object); err != nil {
		return err
	}
	patch.SetGroupVersionKind(kind)
	// A patch lacks required fields, which is Invalid. An unknown field is refused before that.
	if err := dryRun(patch.Object); !apierrors.IsInvalid(err) {
		return err
	}
	return nil
}
