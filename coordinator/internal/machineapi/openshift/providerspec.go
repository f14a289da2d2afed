package openshift

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	strictjson "sigs.k8s.io/json"

	"github.com/hostlease/hostlease/coordinator/api/lenient"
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

// ourGroup looks at the apiVersion alone, whatever is wrong with the other fields.
func ourGroup(s machinev1.MachineSpec) bool {
	var fields map[string]json.RawMessage
	if json.Unmarshal(rawSpec(s), &fields) != nil {
		return false
	}
	for key, value := range fields {
		var apiVersion string
		if !strings.EqualFold(key, "apiVersion") || json.Unmarshal(value, &apiVersion) != nil {
			continue
		}
		if group, _, _ := strings.Cut(apiVersion, "/"); strings.EqualFold(group, v1alpha1.GroupVersion.Group) {
			return true
		}
	}
	return false
}

// readProviderSpec fills in m. Its errors name the field.
func readProviderSpec(s machinev1.MachineSpec, namespace string, m *binding.Machine) error {
	if rawSpec(s) == nil {
		return errors.New("it is missing")
	}
	raw, err := lenient.Check[v1alpha1.MachineProviderSpec](rawSpec(s))
	if err != nil {
		return err
	}
	var spec v1alpha1.MachineProviderSpec
	unknown, err := strictjson.UnmarshalStrict(raw, &spec)
	switch {
	case err != nil:
		return err
	case len(unknown) > 0:
		return fmt.Errorf("%.1000s (write userData.name, hostSelector.matchLabels or .matchExpressions, minimum.cpu, .memory or .gpus, spreadBy, image and hostReuse, in that letter case)", utilerrors.NewAggregate(unknown).Error())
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
	m.Requirements, err = machineapi.Requirements(spec.HostSelector, spec.Minimum, spec.SpreadBy, spec.Image, spec.HostReuse)
	return err
}
