package status

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

func erasure(in lease.Erasure) v1alpha1.Erasure {
	out := v1alpha1.Erasure{SystemDisks: in.SystemDisks, Secure: in.Secure, Running: in.Running}
	for _, d := range in.Disks {
		disk := v1alpha1.ErasedDisk{Name: d.Name, Method: string(d.Method), Duration: metav1.Duration{Duration: d.Duration.Round(time.Millisecond)}}
		if at := d.Finished.UTC(); at.Year() >= 1970 && at.Year() <= 9999 { // no other can be stored
			disk.FinishedAt = metav1.NewTime(at.Truncate(time.Second))
		}
		out.Disks = append(out.Disks, disk)
	}
	return out
}
