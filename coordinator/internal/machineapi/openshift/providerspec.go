package openshift

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	strictjson "sigs.k8s.io/json"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

func rawSpec(o *machinev1.Machine) []byte {
	if v := o.Spec.ProviderSpec.Value; v != nil {
		return v.Raw
	}
	return nil
}

// ours goes by the API group, so that a mistyped kind or version gets an error
// and not silence. An adopted Machine stays ours whatever its spec is edited to.
func ours(o *machinev1.Machine) bool {
	if metav1.HasAnnotation(o.ObjectMeta, v1alpha1.MachineIDAnnotation) {
		return true
	}
	var t metav1.TypeMeta
	if json.Unmarshal(rawSpec(o), &t) != nil {
		return false
	}
	group, _, _ := strings.Cut(t.APIVersion, "/")
	return strings.EqualFold(group, v1alpha1.GroupVersion.Group)
}

// readProviderSpec fills in m. Its errors name the field.
func readProviderSpec(o *machinev1.Machine, m *binding.Machine) error {
	var spec v1alpha1.MachineProviderSpec
	unknown, err := strictjson.UnmarshalStrict(rawSpec(o), &spec)
	switch {
	case err != nil:
		return err
	case len(unknown) > 0:
		return fmt.Errorf("%w (write userData.name, and hostSelector.matchLabels or .matchExpressions, in that letter case)", utilerrors.NewAggregate(unknown))
	case spec.APIVersion != v1alpha1.GroupVersion.String():
		return fmt.Errorf("apiVersion must be %s", v1alpha1.GroupVersion)
	case spec.Kind != v1alpha1.ProviderSpecKind:
		return fmt.Errorf("kind must be %s", v1alpha1.ProviderSpecKind)
	case spec.UserData == nil || spec.UserData.Name == "":
		return errors.New("userData.name must name the Secret with the bootstrap data")
	case len(validation.IsDNS1123Subdomain(spec.UserData.Name)) > 0:
		return errors.New("userData.name is not a valid name for a Secret")
	case spec.UserData.Namespace != "" && spec.UserData.Namespace != o.Namespace:
		return errors.New("userData.namespace must be the Machine's own, or left out")
	case spec.Image != nil:
		return errors.New("image cannot be used: this release provisions hosts in place only")
	case spec.HostReuse:
		return errors.New("hostReuse cannot be true: this release gives a released host to any pool")
	}
	m.Secret, m.Selector = spec.UserData.Name, labels.Everything()
	if spec.HostSelector != nil {
		if m.Selector, err = metav1.LabelSelectorAsSelector(spec.HostSelector); err != nil {
			return fmt.Errorf("hostSelector: %w", err)
		}
	}
	return nil
}
