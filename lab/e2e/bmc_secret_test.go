package e2e

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/redfish"
)

func TestBMCCredentialsFromASecret(t *testing.T) {
	l := lab.Start(t, lab.ExternalEtcd)
	rack := map[string]string{"rack": "a"}
	h := l.AddHost("h", lab.InChassis(lab.Redfish), lab.Labels(rack))
	fencer, other := l.AddHost("fencer", lab.Labels(rack)), l.AddHost("other")
	bmc := h.Chassis.Redfish
	edit := func(h *lab.Host, change func(*v1alpha1.Host)) { lab.Edit(l, h.Name, change) }
	editSecret := func(key, value string) {
		lab.Edit(l, "bmc", func(s *corev1.Secret) { s.Data[key] = []byte(value) })
	}
	shows := func(reason v1alpha1.Reason, parts ...string) {
		l.Wait("Fenceable to be "+string(reason)+" with "+strings.Join(parts, ", "), func() bool {
			c := h.Condition(v1alpha1.Fenceable)
			return c.Reason == reason && containsAll(c.Message, parts...)
		})
	}
	const gave, tookBack = "gave a fence entry", "took a fence entry back"
	address := strings.Replace(bmc.Address(), "redfish", "idrac-virtualmedia", 1)

	step(t, "each slip shows with its remedy", func() {
		edit(h, func(h *v1alpha1.Host) {
			h.Spec.Fencer, h.Spec.BMC = true, &v1alpha1.BMCAccess{Address: "ftp://127.0.0.1", CredentialsName: "bmc"}
		})
		edit(other, func(h *v1alpha1.Host) { h.Spec.Fencer = true })
		shows(v1alpha1.ReasonInvalidCredentials, "Secret bmc", "does not exist")
		l.Create(&corev1.Secret{ObjectMeta: l.Meta("bmc"), StringData: map[string]string{"username": redfish.Username + "\n"}})
		shows(v1alpha1.ReasonInvalidCredentials, "password is missing")
		editSecret("password", "stale\n")
		shows(v1alpha1.ReasonNoFencerSelected, "has no fencerSelector")
		edit(h, func(h *v1alpha1.Host) { h.Spec.BMC.FencerSelector = &metav1.LabelSelector{MatchLabels: rack} })
		shows(v1alpha1.ReasonNoFencerSelected, "matches no other Host")
		edit(fencer, func(h *v1alpha1.Host) { h.Spec.Fencer = true })
		shows(v1alpha1.ReasonBMCFailing, "no known kind of BMC address", "spec.bmc.address")
		edit(h, func(h *v1alpha1.Host) { h.Spec.BMC.Address = address })
		shows(v1alpha1.ReasonBMCFailing, "certificate is not trusted", "ca.crt")
		editSecret("ca.crt", string(bmc.Certificate()))
		shows(v1alpha1.ReasonBMCUnauthorized, "credentialsName")
	})
	step(t, "a changed password needs no restart, and the fencer says that it holds one", func() {
		editSecret("password", redfish.Password+"\n")
		shows(v1alpha1.ReasonBMCReady, fencer.Name)
		l.Wait("the fencer's claim", func() bool {
			return strings.Contains(leaseRecords(t, l, "/hostlease/hosts/"+fencer.Name+"/claim"), `"holdsBMCPasswords":true`)
		})
	})
	step(t, "only the fencer's memory has the password", func() {
		objects, err := json.Marshal([]any{l.Events(), h.Object(), fencer.Object()})
		l.Must(err)
		all := string(objects) + leaseRecords(t, l, "/") + l.Coordinator.Log() + fencer.Command("status", "-o", "json").Stdout
		l.Must(filepath.WalkDir(filepath.Dir(fencer.ConfigFile), func(path string, d fs.DirEntry, _ error) error {
			if d != nil && d.Type().IsRegular() {
				text, _ := os.ReadFile(path) // it may be gone by now
				all += string(text)
			}
			return nil
		}))
		if strings.Contains(all+fencer.Agent.Log(), redfish.Password) {
			t.Error("the password can be read")
		}
	})
	step(t, "a restarted fencer closes its open attempt itself, also after a wipe of etcd", func() {
		paused := pauseAtLogin(h, fencer)
		l.CoordinatorCommand("host", "power", "off", h.Name, "--wait=0")
		l.Wait("the fencer to be in mid-order", paused)
		fencer.Agent.Kill()
		l.Etcd.Wipe()
		fencer.Agent.Start()
		l.WaitEvent("the attempt's end", func(e corev1.Event) bool { return e.Reason == "FencerUnconfirmed" })
		for _, e := range l.Events() {
			if e.Reason == "FencerUnconfirmed" {
				wantContains(t, e.Message, "has restarted since")
			}
		}
		l.Wait("the request's end", func() bool { return h.Object().Spec.Request == nil })
		wantCommands(t, h, "")
	})
	step(t, "the label moves the entry to another fencer, which powers the host", func() {
		if strings.Contains(other.Agent.Log()+h.Agent.Log(), gave) {
			t.Error("a host that was not selected got the entry")
		}
		edit(fencer, func(h *v1alpha1.Host) { h.Labels = nil })
		edit(other, func(h *v1alpha1.Host) { h.Labels = rack })
		fencer.WaitLog(tookBack, 1)
		shows(v1alpha1.ReasonBMCReady, "Through "+other.Name)
		orderPower(t, l, h, "off", 0, "")
		wantCommands(t, h, "off")
	})
	step(t, "removing spec.bmc takes the entry back", func() {
		edit(h, func(h *v1alpha1.Host) { h.Spec.BMC = nil })
		other.WaitLog(tookBack, 1)
	})
}

// leaseRecords returns the values under a prefix in the lab's external etcd.
func leaseRecords(t *testing.T, l *lab.Lab, prefix string) (text string) {
	got, err := l.Etcd.Client().Get(t.Context(), prefix, clientv3.WithPrefix())
	l.Must(err)
	for _, kv := range got.Kvs {
		text += string(kv.Value)
	}
	return text
}
