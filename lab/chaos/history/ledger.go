package history

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Witness is the shell script that keeps a host's ledger. Its argument is a Step.
//
//go:embed witness.sh
var Witness string

// Step is something that ran on a host.
type Step string

// The steps.
const (
	ProvisionHook   Step = "provision-hook"
	Bootstrap       Step = "bootstrap"       // starts the workload
	KubeletStarted  Step = "kubelet-started" // the workload runs
	WorkloadStopped Step = "workload-stopped"
	DeprovisionHook Step = "deprovision-hook"

	// The harness runs these itself.
	Install Step = "install" // lays out files that cleaning must spare, and notes nothing
	Census  Step = "census"  // only looks
)

// Entry is a Step, with what was on its host as it began.
type Entry struct {
	At      time.Time
	Host    string
	Step    Step
	Binding BindingID `json:",omitzero"`

	Journalled bool // the agent's journal names the binding
	Running    bool // a tenant's workload lives
	Files      bool // a tenant's files are there
	Spared     bool // so are the files that are no tenant's
}

// ReadLedger reads what the Witness in the given file has noted.
func ReadLedger(host, witness string) ([]Entry, error) {
	path := filepath.Join(filepath.Dir(witness), "witnessed")
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for line := range strings.Lines(string(text)) {
		var noted struct {
			Entry
			ProviderID string
		}
		if err := json.Unmarshal([]byte(line), &noted); err != nil {
			return nil, fmt.Errorf("read %s: %w", path, err)
		}
		noted.Host = host
		_, noted.Binding = bindingOf(noted.ProviderID)
		entries = append(entries, noted.Entry)
	}
	return entries, nil
}
