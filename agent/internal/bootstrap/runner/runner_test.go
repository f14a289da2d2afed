package runner

import (
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/journal"
)

func TestAStepHasAHome(t *testing.T) {
	me, err := user.LookupId(strconv.Itoa(os.Getuid()))
	if err != nil {
		t.Fatal(err)
	}
	for agents, want := range map[string]string{"": me.HomeDir, "/srv/home": "/srv/home"} {
		t.Setenv("HOME", agents)
		env := For(&config.Config{}).environ(journal.Job{})
		homes := slices.DeleteFunc(env, func(v string) bool { return !strings.HasPrefix(v, "HOME=") })
		if !slices.Equal(homes, []string{"HOME=" + want}) {
			t.Errorf("with the agent's HOME %q, a step has %q", agents, homes)
		}
	}
}
