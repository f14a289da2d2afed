package reinstall

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/imaging/firstboot"
	"github.com/hostlease/hostlease/lease"
)

func TestTheUsersDataWaitsForTheErase(t *testing.T) {
	const userData = "openstack/latest/user_data"
	for format, user := range map[lease.Format]string{lease.Script: "#!/bin/sh\n", lease.Ignition: `{"ignition":{"version":"3.2.0"}}`} {
		t.Run(string(format), func(t *testing.T) {
			target := staged(t, "gpt", config.Image{})
			settings := filepath.Join(target.config.Root, "agent.yaml")
			must(t, os.WriteFile(settings, fmt.Appendf(nil, "{name: a, root: %q, stateDir: state, etcd: {insecure: true, endpoints: ['http://127.0.0.1:2379']}}", target.config.Root), 0o600))
			c, err := config.Load(settings)
			must(t, err)
			data, err := firstboot.Build(firstboot.Request{Config: c, Format: format, UserData: []byte(user)})
			must(t, err)
			must(t, target.Seed(t.Context(), data))
			p, err := readPlan(target.staged(planFile))
			must(t, err)
			onDrive := func() []byte {
				return []byte(shell(t, target.config.Root, fmt.Sprintf("MTOOLS_SKIP_CHECK=1 mtype -i disk@@%d ::%s", p.Layout.Drive.Offset, userData)))
			}

			must(t, p.write(target.staged(rawFile), target.firmware(), func() {}))
			if lock, got := data.Lock(), onDrive(); bytes.Contains(got, lock.Open) || !bytes.Contains(got, lock.Shut) {
				t.Error("after a power cut the host would apply the user's data")
			}
			must(t, p.erase(func() {}))
			whole := data.Drive[slices.IndexFunc(data.Drive, func(f firstboot.File) bool { return f.Path == userData })]
			if !bytes.Equal(onDrive(), whole.Data) {
				t.Error("after the erase the data is not as it was built")
			}
		})
	}
}
