// Command bench measures how fast Machines come up and go on hosts whose
// bootstrap does nothing, and what that costs the API server. It also measures
// the use of BMCs.
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/ipmisim"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// defaultLeaseTTL is the agent's default, which the lab shortens for tests.
const defaultLeaseTTL = 15 * time.Second

func main() {
	size := flag.Int("machines", 100, "how many Machines the large run has")
	idle := flag.Duration("idle", 30*time.Second, "how long to watch the idle fleet")
	only := flag.String("only", "", "run one part: bmc or fleet")
	flag.Parse()
	if *size < 2 || *only != "" && *only != "bmc" && *only != "fleet" {
		fmt.Fprintln(os.Stderr, "-machines must be at least 2, and -only must be bmc or fleet")
		os.Exit(2)
	}
	if err := ipmisim.Installed(); err != nil && *only != "fleet" {
		fmt.Fprintf(os.Stderr, "%v; or pass BENCHFLAGS='-only fleet'\n", err)
		os.Exit(1)
	}

	lab.Run(func(t lab.T, c *cluster.Cluster) {
		if *only != "fleet" {
			b := bmcBench{Lab: lab.New(t, c, "bmc", lab.LeaseTTL(defaultLeaseTTL)), t: t}
			b.measureIPMI()
			b.measureRedfish()
		}
		if *only == "bmc" {
			return
		}
		f := fleet{Lab: lab.New(t, c, "bench", lab.LeaderElection, lab.LeaseTTL(defaultLeaseTTL)), t: t}
		runs := []run{f.measure(1, 21), f.measure(*size, 5)}
		whileIdle := f.measureIdle(*idle)

		fmt.Printf("\n%d CPUs, %s/%s, %s\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
		printTimes(runs)
		printRequests(runs)
		printIdle(whileIdle, *size, *idle)
		f.printFootprint()
		for _, h := range f.Hosts() {
			h.PowerOff()
		}
		printEnrolment(t, c, *size)
	})
}
