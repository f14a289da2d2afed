package openshift

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	strictjson "sigs.k8s.io/json"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/machineapi"
)

func rawSpec(s machinev1.MachineSpec) []byte {
	if v := s.ProviderSpec.Value; v != nil {
		return v.Raw
	}
	return nil
}

// ours goes by the API group, so that a mistyped kind or version gets an error
// and not silence. An adopted Machine stays ours whatever its spec is edited to.
func ours(o *machinev1.Machine) bool {
	return metav1.HasAnnotation(o.ObjectMeta, v1alpha1.MachineIDAnnotation) || ourGroup(o.Spec)
}

func ourGroup(s machinev1.MachineSpec) bool {
	var t metav1.TypeMeta
	if json.Unmarshal(rawSpec(s), &t) != nil {
		return false
	}
	group, _, _ := strings.Cut(t.APIVersion, "/")
	return strings.EqualFold(group, v1alpha1.GroupVersion.Group)
}

// yamlKinds says Go's types as users write them.
var yamlKinds = map[reflect.Kind]string{
	reflect.Bool: "true or false, with no quotes", reflect.String: "text; put it in quotes",
	reflect.Slice: "a list", reflect.Map: "a mapping", reflect.Struct: "a mapping",
}

// readProviderSpec fills in m. Its errors name the field.
func readProviderSpec(s machinev1.MachineSpec, namespace string, m *binding.Machine) error {
	var spec v1alpha1.MachineProviderSpec
	unknown, err := strictjson.UnmarshalStrict(rawSpec(s), &spec)
	mistyped, _ := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case mistyped != nil && yamlKinds[mistyped.Type.Kind()] != "":
		return fmt.Errorf("%s must be %s", mistyped.Field, yamlKinds[mistyped.Type.Kind()])
	case err != nil:
		return err
	case len(unknown) > 0:
		return fmt.Errorf("%w (write userData.name, hostSelector.matchLabels or .matchExpressions, image and hostReuse, in that letter case)", utilerrors.NewAggregate(unknown))
	case spec.APIVersion != v1alpha1.GroupVersion.String():
		return fmt.Errorf("apiVersion must be %s", v1alpha1.GroupVersion)
	case spec.Kind != v1alpha1.ProviderSpecKind:
		return fmt.Errorf("kind must be %s", v1alpha1.ProviderSpecKind)
	case spec.UserData == nil && m.Adopted != nil:
		spec.UserData = &v1alpha1.SecretReference{}
	case spec.UserData == nil || spec.UserData.Name == "":
		return errors.New("userData.name must name the Secret with the bootstrap data")
	case len(validation.IsDNS1123Subdomain(spec.UserData.Name)) > 0:
		return errors.New("userData.name is not a valid name for a Secret")
	case spec.UserData.Namespace != "" && spec.UserData.Namespace != namespace:
		return errors.New("userData.namespace must be the Machine's own, or left out")
	}
	m.Secret = spec.UserData.Name
	m.Wishes, err = machineapi.Wishes(spec.HostSelector, spec.Image, spec.HostReuse)
	return err
}
