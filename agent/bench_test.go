package agent_test

import (
	"flag"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/hostlease/hostlease/lease"
)

var program = flag.String("agent", "", "the hostlease-agent that BenchmarkLife runs")

// BenchmarkLife gives the processor time of the agent and its children for one
// Machine whose bootstrap does nothing. It includes a share of one start.
func BenchmarkLife(b *testing.B) {
	if *program == "" {
		b.Skip("name the program with -agent")
	}
	r := newSerialRig(b)
	cmd := exec.CommandContext(b.Context(), *program, "run", "--config", r.writeConfig("agent.yaml", "state"))
	cmd.Stderr = &r.log
	r.must(cmd.Start())
	r.awaitState(lease.Idle)
	for i := 0; b.Loop(); i++ {
		binding := lease.BindingID(strconv.Itoa(i))
		r.provision(binding, "")
		r.awaitState(lease.Provisioned)
		r.want(r.release(binding), lease.Idle, "")
	}
	r.must(cmd.Process.Signal(syscall.SIGTERM))
	r.must(cmd.Wait())
	b.ReportMetric((cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()).Seconds()*1000/float64(b.N), "cpu-ms/op")
}
