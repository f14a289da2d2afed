package cleanup

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/system"
	"github.com/hostlease/hostlease/systemd"
)

// essentialUnits keep the host up, on time and within reach, whoever started them.
var essentialUnits = []string{
	"hostlease*", "systemd-*", "dbus*", "polkit*", "user@*", "user-runtime-dir@*", "*getty@*", "modprobe@*", "snapd.*", "cloud-*",
	"ssh.*", "ssh@*", "sshd.*", "sshd@*", "NetworkManager*", "network.service", "networking.service", "ifup@*", "wicked*", "dhcpcd*",
	"chrony*", "ntp.*", "ntpd.*", "ntpsec*",
}

// nodeHelpers hold nothing of a tenant's, and a package starts them only when it is first installed.
var nodeHelpers = []string{"iscsi*", "open-iscsi.*", "multipathd.*", "rpcbind.*", "rpc-statd*", "nfs-*", "lvm2-*"}

// services sorts the units of [Made].
type services struct {
	// tenants are in the order of stopping: first those that would start the others.
	tenants []string
	// needed has, for each that stays, the operator's unit that would stop with it.
	needed map[string]string
}

func (h Host) services(ctx context.Context) (s services, _ error) {
	surely := slices.Concat(h.made.Units, h.made.Woken)
	s.tenants, s.needed = slices.Clone(surely), map[string]string{}
	if boot, _ := system.BootID(); boot == h.made.Boot { // after a reboot, whoever started one is not the tenant
		s.tenants = union(s.tenants, h.made.Started)
	}
	s.tenants = slices.DeleteFunc(s.tenants, func(unit string) bool {
		return matchesAny(unit, essentialUnits) || unit == KubeletUnit || h.keepsUnit(unit)
	})
	if len(s.tenants) == 0 {
		return s, nil
	}
	active, err := h.sys.Systemd().Active(ctx, "*")
	relations := map[string]systemd.Relations{}
	for _, unit := range s.tenants {
		if err == nil {
			relations[unit], err = h.sys.Systemd().RelationsOf(ctx, unit)
		}
	}
	if err != nil {
		return services{}, err
	}
	// What stays may need another in turn.
	for count := -1; count != len(s.tenants); {
		count = len(s.tenants)
		tenants := slices.Clone(s.tenants)
		s.tenants = slices.DeleteFunc(s.tenants, func(unit string) bool {
			users := slices.DeleteFunc(slices.Clone(relations[unit].RequiredBy), func(user string) bool { return strings.HasSuffix(user, ".target") })
			if !slices.Contains(surely, unit) { // the operator's timer, socket or boot may have started it
				users = slices.Concat(relations[unit].RequiredBy, relations[unit].WantedBy)
			}
			i := slices.IndexFunc(users, func(user string) bool {
				return slices.Contains(active, user) && !slices.Contains(tenants, user) && !h.isNodeUnit(user)
			})
			if i >= 0 && slices.Contains(surely, unit) {
				s.needed[unit] = users[i]
			}
			return i >= 0
		})
	}
	slices.SortStableFunc(s.tenants, func(a, b string) int { return cmp.Compare(stopRank(a), stopRank(b)) })
	return s, nil
}

func stopRank(unit string) int {
	switch {
	case !strings.HasSuffix(unit, ".service"):
		return 0
	case isRuntimeUnit(unit):
		return 2
	}
	return 1
}

func (h Host) keepsUnit(unit string) bool {
	return slices.ContainsFunc(h.keep, func(keep string) bool { return filepath.Base(keep) == unit }) ||
		slices.ContainsFunc(h.made.Files, func(path string) bool { return filepath.Base(path) == unit && h.kept(path) })
}

func (h Host) someStay(s services) bool {
	return len(s.needed) > 0 || slices.ContainsFunc(h.made.Units, h.keepsUnit)
}

// KeepsUnits reports whether a unit of the bootstrap's stays, and so needs its programs.
func (h Host) KeepsUnits(ctx context.Context) bool {
	s, err := h.services(ctx)
	return err != nil || h.someStay(s)
}

// Services stops the bootstrap's, and a distribution's containerd. The host's
// runtime stays up if it still has work.
func (h Host) Services(spareRuntime bool) Task {
	return h.onMachine(func(ctx context.Context) (changes []change, _ error) {
		s, err := h.services(ctx)
		for _, d := range h.distributions() {
			if d.runtimeService != "" {
				s.tenants = union(s.tenants, []string{d.runtimeService})
			}
		}
		for _, unit := range s.tenants {
			state, stateErr := h.sys.Systemd().StateOf(ctx, unit)
			err = cmp.Or(err, stateErr)
			verb, stop := "disable and stop ", h.sys.Systemd().DisableAndStop
			if slices.Contains(h.made.Woken, unit) { // the operator enabled it
				verb, stop, state.Enabled = "stop ", h.sys.Systemd().Stop, false
			}
			if state != (systemd.UnitState{}) && (!spareRuntime || !isRuntimeUnit(unit)) {
				changes = append(changes, change{verb + unit, func(ctx context.Context) error { return h.stopUnit(ctx, unit, stop) }})
			}
		}
		return changes, err
	})
}

func (h Host) stopUnit(ctx context.Context, unit string, stop func(context.Context, string) error) error {
	ctx, cancel := context.WithTimeout(ctx, unitLimit)
	defer cancel()
	err := stop(ctx, unit)
	if err == nil && !isRuntimeUnit(unit) { // whose containers may be the operator's
		h.sys.Systemd().KillRemains(ctx, unit)
	}
	return err
}

// UnitsToRestore are those that cleaning stops, and that the next bootstrap
// expects to find running because they are installed.
func (h Host) UnitsToRestore(ctx context.Context) ([]string, error) {
	s, err := h.services(ctx)
	units := slices.DeleteFunc(s.tenants, func(unit string) bool { return !isRuntimeUnit(unit) && !matchesAny(unit, nodeHelpers) })
	for _, unit := range h.before.Active {
		if h.before.Known && h.isDistributionUnit(unit) {
			units = append(units, unit)
		}
	}
	return units, err
}

// RestoreUnits enables and starts those of the units that still exist.
func (h Host) RestoreUnits(ctx context.Context, units []string) (first error) {
	for _, unit := range units {
		ctx, cancel := context.WithTimeout(ctx, unitLimit)
		first = cmp.Or(first, h.sys.Systemd().Reset(ctx, unit, systemd.UnitState{Enabled: true, Active: true}))
		cancel()
	}
	return first
}
