package lab

import corev1 "k8s.io/api/core/v1"

// CreatePod puts a Pod on the host's Node, after the edits, and waits until
// the kubelet reports it running.
func (l *Lab) CreatePod(name string, h *Host, edits ...func(*corev1.Pod)) {
	l.t.Helper()
	pod := &corev1.Pod{ObjectMeta: l.Meta(name), Spec: corev1.PodSpec{
		NodeName:   h.Name,
		Containers: []corev1.Container{{Name: "main", Image: "never-pulled"}},
	}}
	for _, edit := range edits {
		edit(pod)
	}
	l.Create(pod)
	l.Wait("Pod "+name+" to run", func() bool {
		pod := Get[corev1.Pod](l, name)
		return pod != nil && pod.Status.Phase == corev1.PodRunning
	})
}
