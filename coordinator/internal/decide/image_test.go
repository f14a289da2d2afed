package decide

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/status"
	"github.com/hostlease/hostlease/lease"
)

func withImage(f *Facts) {
	f.Machine.Image = &binding.Image{Image: lease.Image{URL: "https://i/x"}, Bytes: 100}
}

func poweredOff(f *Facts) {
	withFencer(f)
	readsOff(f)
	f.Host.Spec.LastKnown = new(status.LastKnown(f.ForStatus()))
	f.Agent = lease.Agent{}
}

func TestOnlyAHostWithRoomGetsAnImage(t *testing.T) {
	room := func(disk, memory int64) edit {
		return func(f *Facts) { f.Agent.Claim.Room = lease.Room{DiskBytes: disk, MemoryBytes: memory} }
	}
	m := waitingFor("m", 0)
	m.Image = &binding.Image{Bytes: 100}
	unfit := []Facts{
		claiming("unset", 1), claiming("small", 2, room(99, 100)), claiming("full", 3, room(100, 99)),
		claiming("raid", 4, func(f *Facts) { f.Agent.Claim.NoImage = "it is in an array" }),
	}
	const want = "1 DiskTooSmall, 1 ImageDiskUnusable, 1 MemoryTooSmall, 1 NoImageDisk"
	if wins, waits := matchAnew([]*binding.Machine{m}, unfit); len(wins) > 0 || !strings.Contains(waits[m.Ref].Message, want) {
		t.Errorf("got %v, and the reason %q", wins, waits[m.Ref].Message)
	}
	if wins, _ := matchAnew([]*binding.Machine{m}, append(unfit, claiming("fit", 5, room(100, 100)))); len(wins) != 1 || wins[0].Host.Name != "fit" {
		t.Errorf("got %v", wins)
	}
}

func TestAnImagedHostTakesOnlyImages(t *testing.T) {
	imaged := func(f *Facts) {
		f.Agent.Claim.Room, f.Agent.Claim.ImageOnly = lease.Room{DiskBytes: 1, MemoryBytes: 1}, true
	}
	kept := func(f *Facts) { f.Agent.Report.KeptFor = "pool" }
	inPlace, image := waitingFor("in-place", time.Hour), waitingFor("image", 0)
	inPlace.Pool, image.Pool, image.Image = binding.PoolOf("pool", "ns"), binding.PoolOf("pool", "ns"), &binding.Image{}
	for name, host := range map[string]Facts{
		"free": claiming("h", 1, imaged), "off": claiming("h", 1, imaged, poweredOff), "kept": claiming("h", 1, imaged, kept),
	} {
		if wins, _ := matchAnew([]*binding.Machine{inPlace, image}, []Facts{host}); len(wins) != 1 || wins[0].Machine != image {
			t.Errorf("%s: the Machine with an image is not the one winner of %+v", name, wins)
		}
		if name == "off" {
			continue
		}
		if _, waits := matchAnew([]*binding.Machine{inPlace}, []Facts{host}); !strings.Contains(waits[inPlace.Ref].Message, "1 ImageOnly") {
			t.Errorf("%s: the Machine says %q", name, waits[inPlace.Ref].Message)
		}
		if got := meta.FindStatusCondition(hostStatus(host, nil).Conditions, string(v1alpha1.Available)).Message; !strings.Contains(got, "only Machines with an image") {
			t.Errorf("%s: the Host says %q", name, got)
		}
	}
}

func TestAnImageHasItsOwnVerb(t *testing.T) {
	if o := next(given(unstarted, withImage)).Order.(lease.ProvisionOrder); o.Verb() != lease.Reinstall || o.Image.URL != "https://i/x" {
		t.Errorf("got %+v", o)
	}
}

func TestIgnitionNeedsAnImage(t *testing.T) {
	ignition := func(f *Facts) { f.Machine.Bootstrap.Format = lease.Ignition }
	if c := next(given(unstarted, uncommitted, noHost, ignition, func(f *Facts) { f.Machine.HasAddresses = false })).Failure; c == nil ||
		c.Reason != v1alpha1.ReasonInvalidConfiguration || !strings.Contains(c.Message, "Ignition") {
		t.Errorf("got %+v", c)
	}
}

func TestTheLostClockAllowsForAReinstall(t *testing.T) {
	timeouts := func(f *Facts) { f.LostTimeout, f.ReinstallTimeout = time.Minute, time.Hour }
	for name, tc := range map[string]struct {
		in   Facts
		want time.Duration
	}{
		"while the disk may be written": {given(timeouts, unstarted, withImage, deleted), time.Hour + time.Minute},
		"not in place":                  {given(timeouts, unstarted, deleted), time.Minute},
		"not once it is installed":      {given(timeouts, withImage, deleted), time.Minute},
		"also if the Host is deleted":   {given(timeouts, unstarted, withImage, hostDeleted), time.Hour + time.Minute},
	} {
		if got := tc.in.SilenceLimit(); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestAChecksumURLGoesOnlyToAnAgentThatFetchesIt(t *testing.T) {
	image := &binding.Image{Image: lease.Image{URL: "https://i/x", Checksum: "https://i/SHA256SUMS"}}
	agent := func(fetches bool) edit {
		return func(f *Facts) {
			f.Agent.Claim = &lease.Claim{Formats: []lease.Format{lease.Script}, Room: lease.Room{DiskBytes: 1, MemoryBytes: 1}, ChecksumURLs: fetches}
		}
	}
	for _, fetches := range []bool{false, true} {
		m, host := waitingFor("m", 0), claiming("h", 1, agent(fetches))
		m.Image = image
		if wins, waits := matchAnew([]*binding.Machine{m}, []Facts{host}); (len(wins) == 1) != fetches || strings.Contains(waits[m.Ref].Message, "1 AgentTooOldForChecksumURL") == fetches {
			t.Errorf("fetches %t: got %v, and the reason %q", fetches, wins, waits[m.Ref].Message)
		}
		if wins, _ := matchAnew([]*binding.Machine{m}, []Facts{claiming("h", 1, agent(fetches), poweredOff)}); (len(wins) == 1) != fetches {
			t.Errorf("fetches %t: once the host is off, got %v", fetches, wins)
		}
		if step := next(given(unstarted, agent(fetches), func(f *Facts) { f.Machine.Image = image })); (verbOf(step) == lease.Reinstall) != fetches {
			t.Errorf("fetches %t: once bound, got %+v", fetches, step)
		}
	}
}
