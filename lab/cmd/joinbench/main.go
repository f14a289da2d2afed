// Command joinbench measures what Hostlease adds to a real 'kubeadm join', and
// to a drain and 'kubeadm reset', on container hosts.
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/nspawn"
)

// The most that Hostlease should add to the same work by hand.
const (
	joinAllowance    = 2 * time.Second
	releaseAllowance = 3 * time.Second
)

func main() {
	rounds := flag.Int("rounds", 3, "how often each host is released with a Pod, and without")
	flag.Parse()
	if *rounds < 1 {
		fmt.Fprintln(os.Stderr, "-rounds must be at least 1")
		os.Exit(2)
	}
	if err := nspawn.Check(); err != nil {
		fmt.Printf("\nLeft out: the comparison with kubeadm by hand, because %v.\n", err)
		return
	}
	lab.RunWithServers(func(t lab.T, c *cluster.Cluster) {
		contenders := []*contender{byHand(t, c), byMachine(t, c, cluster.OpenShift), byMachine(t, c, cluster.ClusterAPI)}
		// Taking turns spreads other load on the machine over all three.
		for round := range 2 * *rounds {
			t.Logf("Round %d of %d", round+1, 2**rounds)
			for _, c := range contenders {
				c.measure(fmt.Sprint("round-", round), round%2 == 0)
			}
		}
		report(contenders)
	})
}

// contender is one way to make a Node and to take it away, on a host of its own.
type contender struct {
	name          string
	server        *lab.Server
	join, release func(name string) time.Duration

	joins, emptyReleases, podReleases []time.Duration
}

func (c *contender) measure(name string, withPod bool) {
	c.joins = append(c.joins, c.join(name))
	releases := &c.emptyReleases
	if withPod {
		c.server.RunPod(name)
		releases = &c.podReleases
	}
	*releases = append(*releases, c.release(name))
}

func timed(work func()) time.Duration {
	started := time.Now()
	work()
	return time.Since(started)
}

func byHand(t lab.T, c *cluster.Cluster) *contender {
	l := lab.New(t, c, "by-hand")
	s := l.AddServer("by-hand")
	s.Run("systemctl stop hostlease-agent")
	// Somebody at the host's console does not pay for the lab's way in.
	wayIn := func() time.Duration { return timed(func() { s.Run("true") }) }
	return &contender{
		name: "by hand", server: s,
		join: func(string) time.Duration {
			return -wayIn() + timed(func() {
				s.Run(l.JoinCommand())
				l.Wait("a Ready Node", s.NodeReady)
			})
		},
		release: func(string) time.Duration {
			defer l.DeleteNode(s.Host)
			return -wayIn() + timed(func() {
				if result := l.Kubectl("drain", "--force", s.Name); result.ExitCode != 0 {
					t.Fatalf("kubectl drain: %+v", result)
				}
				s.Run("kubeadm reset --force")
			})
		},
	}
}

func byMachine(t lab.T, c *cluster.Cluster, api cluster.MachineAPI) *contender {
	name := strings.ToLower(string(api))
	l := lab.New(t, c, name, lab.Under(api), lab.LeaderElection)
	s := l.AddServer(name)
	var m *lab.Machine
	return &contender{
		name: string(api), server: s,
		join: func(name string) time.Duration {
			defer func() { l.WaitRunning(m) }()
			return timed(func() {
				m = l.CreateMachine(name, lab.Joining())
				l.Wait("a Ready Node", s.NodeReady)
			})
		},
		release: func(string) time.Duration {
			return timed(func() {
				l.DeleteMachine(m)
				l.WaitFree(s.Host)
			})
		},
	}
}

// report compares each contender with the first.
func report(contenders []*contender) {
	fmt.Println("\nSeconds on container hosts: median (fastest to slowest)")
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "WORK\tHOW\tTIME\tMORE THAN BY HAND\tALLOWED")
	compare := func(work string, allowance time.Duration, times func(*contender) []time.Duration) {
		var byHand time.Duration
		for i, c := range contenders {
			sorted := slices.Sorted(slices.Values(times(c)))
			median, verdict := sorted[len(sorted)/2], "\t"
			if more := median - byHand; i == 0 {
				byHand = median
			} else if verdict = fmt.Sprintf("%+.2f\t%s", more.Seconds(), allowance); more > allowance {
				verdict += ": missed"
			}
			fmt.Fprintf(table, "%s\t%s\t%.2f (%.2f to %.2f)\t%s\n", work, c.name, median.Seconds(), sorted[0].Seconds(), sorted[len(sorted)-1].Seconds(), verdict)
		}
	}
	compare("join", joinAllowance, func(c *contender) []time.Duration { return c.joins })
	compare("release, no Pod", releaseAllowance, func(c *contender) []time.Duration { return c.emptyReleases })
	compare("release, one Pod", releaseAllowance, func(c *contender) []time.Duration { return c.podReleases })
}
