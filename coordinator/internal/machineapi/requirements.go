package machineapi

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// maxSelectorTerms bounds the time that matching takes, for which all Machines
// wait. It lets a selector name each host of the largest fleet.
const maxSelectorTerms = 10000

// Requirements checks the fields that say what host a Machine wants. Its errors name the field.
func Requirements(hostSelector *metav1.LabelSelector, image *v1alpha1.Image, hostReuse bool) (w binding.Requirements, err error) {
	w.HostReuse = hostReuse
	if w.Image, err = readImage(image); err != nil {
		return w, err
	}
	w.Selector, err = Selector("hostSelector", hostSelector)
	return w, err
}

// Selector checks a selector of Hosts. None matches every Host. Its errors name the field.
func Selector(field string, s *metav1.LabelSelector) (labels.Selector, error) {
	if s == nil {
		return labels.Everything(), nil
	}
	n := 2 * len(s.MatchLabels)
	for _, e := range s.MatchExpressions {
		n += 1 + len(e.Values)
	}
	if n > maxSelectorTerms {
		return labels.Everything(), fmt.Errorf("%s has %d keys and values, and the limit is %d", field, n, maxSelectorTerms)
	}
	selector, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		return nil, fmt.Errorf("%s: %.1000s", field, err.Error())
	}
	return selector, nil
}
