package store

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestEditStartsAgainAfterAnotherWrite(t *testing.T) {
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "a"}, Data: map[string]string{"old": ""}}
	c, key := fake.NewClientBuilder().WithObjects(stored).Build(), client.ObjectKeyFromObject(stored)
	raced := false
	change := func(o *corev1.ConfigMap) error {
		if o.Data["ours"] = ""; raced {
			return nil
		}
		raced, stored.Data = true, map[string]string{"theirs": ""}
		return c.Update(t.Context(), stored)
	}
	got, err := Edit(t.Context(), c, retry.DefaultRetry, key, &corev1.ConfigMap{}, change)
	if _, old := got.Data["old"]; err != nil || old || len(got.Data) != 2 {
		t.Fatalf("got %v, %v; want their change and ours", got.Data, err)
	}
	again, err := Edit(t.Context(), c, retry.DefaultRetry, key, &corev1.ConfigMap{}, change)
	if err != nil || again.ResourceVersion != got.ResourceVersion {
		t.Errorf("an edit that changes nothing wrote: %v", err)
	}
}
