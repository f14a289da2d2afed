// Command bench measures how fast Machines come up and go on hosts whose
// bootstrap does nothing, what that costs the API server, and how many hosts one
// coordinator holds. It also measures enrolment, joining by token, the use of BMCs, fencing and writing images.
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/ipmisim"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// defaultLeaseTTL is the agent's default, which the lab shortens for tests.
const defaultLeaseTTL = 15 * time.Second

var parts = []string{"bmc", "fence", "requests", "throughput", "processes", "large", "install", "join", "image"}

func main() {
	machines := flag.Int("machines", 100, "Machines at a time in the parts requests and processes, hosts to enrol in install, and enrolled hosts in join")
	joins := flag.Int("joins", 1000, "servers that join at once in the part join")
	sizes := []int{100, 1000}
	flag.Func("sizes", "Machines at a time in the part throughput (default 100,1000)", func(list string) (err error) {
		sizes, err = parseSizes(list)
		return err
	})
	rounds := flag.Int("rounds", 3, "rounds of the largest size; the smaller ones and the part processes get twice as many, less one, and large seven times as many")
	var size largeSize
	flag.IntVar(&size.hosts, "hosts", 5000, "bound hosts in the large fleet")
	flag.IntVar(&size.teams, "teams", 50, "namespaces that share the large fleet")
	flag.IntVar(&size.waiting, "waiting", 500, "Machines that one of those teams has waiting")
	flag.DurationVar(&size.idle, "idle", 10*time.Minute, "how long to watch the large fleet idle")
	only := flag.String("only", strings.Join(parts, ","), "the parts to run")
	flag.Parse()
	wanted := strings.Split(*only, ",")
	for _, part := range wanted {
		if !slices.Contains(parts, part) {
			fmt.Fprintf(os.Stderr, "-only: there is no part %q; choose from %s\n", part, strings.Join(parts, ","))
			os.Exit(2)
		}
	}
	if *machines < 2 || *rounds < 1 || *joins < 1 || size.teams < 2 || size.waiting < 1 || size.hosts < max(smallFleet, size.teams) {
		fmt.Fprintf(os.Stderr, "-machines and -teams must be at least 2, -rounds, -joins and -waiting at least 1, and -hosts at least %d and no less than -teams\n", smallFleet)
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
				benchThroughput(t, c, sizes, *rounds)
			case "processes":
				benchProcesses(t, c, *machines, *rounds)
			case "large":
				size.rounds = *rounds
				benchLarge(t, c, size)
			case "join":
				benchJoin(t, c, *machines, *joins)
			case "image":
				benchImage(t)
			case "install":
				printFootprint(t, c)
				printEnrolment(t, c, *machines)
			}
		}
	})
}

// parseSizes returns the numbers of a list in rising order.
func parseSizes(list string) (sizes []int, err error) {
	for field := range strings.SplitSeq(list, ",") {
		size, err := strconv.Atoi(field)
		if err != nil || size < 1 {
			return nil, fmt.Errorf("%q is no number of Machines; write a list such as 100,1000", field)
		}
		sizes = append(sizes, size)
	}
	slices.Sort(sizes)
	return sizes, nil
}
