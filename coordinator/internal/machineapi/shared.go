package machineapi

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// Addresses are a Machine's, from its host's.
func Addresses(s binding.MachineStatus) []corev1.NodeAddress {
	var out []corev1.NodeAddress
	for _, ip := range s.IPs {
		out = append(out, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: ip})
	}
	return append(out,
		corev1.NodeAddress{Type: corev1.NodeHostName, Address: s.Hostname},
		corev1.NodeAddress{Type: corev1.NodeInternalDNS, Address: s.Hostname})
}
