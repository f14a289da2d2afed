package firstboot

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/lease"
)

func TestDropInsAreCarriedOver(t *testing.T) {
	const site = "clean: {keepPaths: [/srv/ours]} # the site's\n"
	r := request(t, lease.Script, "#!/bin/sh\n")
	folder := filepath.Dir(r.Config.StateDir)
	write(t, filepath.Join(folder, "agent.d", "site.yaml"), site)
	r.Config = must(config.Load(filepath.Join(folder, "agent.yaml")))
	if !slices.ContainsFunc(must(agentFiles(r, users{})), func(f installed) bool {
		return f.path == "/etc/hostlease/agent.d/site.yaml" && string(f.data) == site
	}) {
		t.Error("the new system lacks the drop-in")
	}
}
