package main

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// tendPods reports the Node's Pods as Ready, which disruption budgets count,
// and finishes those that are terminating, which a drain waits for.
func (k *kubelet) tendPods(ctx context.Context) {
	follow(ctx, k, "pods", fields.OneTermEqualSelector("spec.nodeName", k.name), &corev1.Pod{}, func(pod *corev1.Pod) error {
		pods := k.client.CoreV1().Pods(pod.Namespace)
		if pod.DeletionTimestamp != nil {
			return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
				GracePeriodSeconds: new(int64(0)),
				Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
			})
		}
		if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		}) {
			return nil
		}
		pod.Status.Phase = corev1.PodRunning
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		_, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		return err
	})
}
