// Command bench measures how fast Machines come up and go on hosts whose
// bootstrap does nothing, what that costs the API server, and how many hosts one
// coordinator holds. It also measures enrolment, the use of BMCs, fencing and writing images.
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/ipmisim"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// defaultLeaseTTL is the agent's default, which the lab shortens for tests.
const defaultLeaseTTL = 15 * time.Second

var parts = []string{"bmc", "fence", "requests", "throughput", "large", "install", "image"}

func main() {
	machines := flag.Int("machines", 100, "Machines at a time; the throughput is also measured with ten times as many")
	rounds := flag.Int("rounds", 3, "rounds of the largest throughput run")
	hosts := flag.Int("hosts", 5000, "hosts in the large fleet")
	idle := flag.Duration("idle", 10*time.Minute, "how long to watch the large fleet idle")
	only := flag.String("only", strings.Join(parts, ","), "the parts to run")
	flag.Parse()
	wanted := strings.Split(*only, ",")
	for _, part := range wanted {
		if !slices.Contains(parts, part) {
			fmt.Fprintf(os.Stderr, "-only: there is no part %q; choose from %s\n", part, strings.Join(parts, ","))
			os.Exit(2)
		}
	}
	if *machines < 2 || *rounds < 1 || *hosts < tenants {
		fmt.Fprintf(os.Stderr, "-machines must be at least 2, -rounds at least 1, and -hosts at least %d\n", tenants)
		os.Exit(2)
	}
	if err := ipmisim.Installed(); err != nil && (slices.Contains(wanted, "bmc") || slices.Contains(wanted, "fence")) {
		fmt.Fprintf(os.Stderr, "%v; or leave those parts out, with BENCHFLAGS='-only %s'\n", err, strings.Join(parts[2:], ","))
		os.Exit(1)
	}

	lab.Run(func(t lab.T, c *cluster.Cluster) {
		fmt.Printf("%d CPUs, %s/%s, %s\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
		for _, part := range wanted {
			switch part {
			case "bmc":
				b := bmcBench{Lab: lab.New(t, c, "bmc", lab.LeaseTTL(defaultLeaseTTL)), t: t}
				b.measureIPMI()
				b.measureRedfish()
			case "fence":
				benchFence(t, c)
			case "requests":
				benchRequests(t, c, *machines)
			case "throughput":
				benchThroughput(t, c, *machines, *rounds)
			case "large":
				benchLarge(t, c, *hosts, *idle)
			case "image":
				benchImage(t)
			case "install":
				printFootprint(t, c)
				printEnrolment(t, c, *machines)
			}
		}
	})
}
