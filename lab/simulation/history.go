//go:build simulation

package simulation

import (
	"fmt"
	"log/slog"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	reconcile "github.com/hostlease/hostlease/coordinator/simulated"
	"github.com/hostlease/hostlease/lease"
)

// Promise is one of those in docs/architecture.md.
type Promise string

// The promises that the simulation checks.
const (
	OneToOne           Promise = "1, one to one"
	RecordFirst        Promise = "2, record first"
	OnlyAnOrder        Promise = "3, only an order destroys"
	DeletionEnds       Promise = "4, deletion ends"
	CleanBeforeReuse   Promise = "5, clean before reuse"
	FencedMeansSeen    Promise = "6, fenced means seen"
	SpeaksForItself    Promise = "7, a host speaks for itself alone"
	EtcdIsDisposable   Promise = "8, etcd is disposable"
	OnlyWhatWasGranted Promise = "10, a team gets what it was granted"
)

// Breach is a broken promise.
type Breach struct {
	Promise Promise
	How     string
}

func (b *Breach) Error() string { return fmt.Sprintf("promise %s, is broken: %s", b.Promise, b.How) }

// life is one Machine, whatever its name and ID.
type life struct {
	namespace string
	committed *tenancy
	// deleted is when an operator meant it to go.
	deleted moment
	// vanished says that it went unseen, and unhealthy that a health check has asked for a power cycle.
	vanished, unhealthy bool
	pool                string
	reuse               bool
	// forged says that its team wrote a binding into it, and edited that it took its image away.
	forged, edited bool
}

// tenancy is one binding.
type tenancy struct {
	id       string
	host     int
	life     *life
	reserved moment
	// blind says that it was won on caches in which nothing named the host.
	blind bool
	// bound says that its Host has been Bound. over is when it last ceased to be.
	bound bool
	over  moment
	// dismissed says that an operator retired its Host, or ordered it cleaned.
	dismissed bool
	// pruned says that its Host was deleted. That orders nothing, but a dead host's Node may go.
	pruned bool
	// troubled says that something happened for which its Machine may fail.
	troubled                         bool
	bootstrapped, drained, evacuated bool
	// vacated says that its Node has been drained, if only for a maintenance.
	vacated bool
	// adopted says that its kubelet was there first, and unrecorded that no journal has had it.
	adopted, unrecorded bool
	// staged is when its image was last downloaded.
	staged moment
	// grants are those by which it was reserved. limits has those of them that every coordinator knew.
	grants, limits grants
	// passed says that its namespace has got the host.
	passed bool
}

func (t *tenancy) ordered() bool { return t.dismissed || t.life.deleted != 0 }

// moment orders the history's events. Zero is never.
type moment int

type hostHistory struct {
	// holds is what the server has been changed for, and not cleaned of.
	holds *tenancy
	// amnesia says that its journal has been lost since, and unknowable that
	// its Host was then made anew: no record of that work is left anywhere.
	amnesia, unknowable bool
	// forgot is when the agent last started, lost its lease or took an order.
	forgot  moment
	created moment
	// data is the pool whose data is on its disks.
	data string
	// kept says that its last cleaning was ordered to keep the disks for a pool, though they may be empty.
	kept bool
	// usedBy is the namespace that last had its system. The flags say which record of that has gone since.
	usedBy                string
	lostHost, lostJournal bool
	// remade says that its Host has ever gone.
	remade bool
	// maintained says that an operator has ever put it into maintenance.
	maintained bool
	// saidOff is when its BMC last said so to an allowed fencer.
	saidOff moment
}

// history holds the promises against what really happened. It takes nobody's word.
type history struct {
	*World
	clock     moment
	tenancies []*tenancy
	hosts     [slots]hostHistory
	lives     map[reconcile.MachineRef]*life
	orders    map[lease.RequestID]*powerOrder
	installs  map[string]*installOrder
	// progress counts what shows that the world has not come to rest.
	progress int
	// These count writes since the last tick: of a Host's spec, and of a status with no progress between.
	patches, statuses int
	// rolledBack says that Kubernetes itself has forgotten what it knew.
	rolledBack bool
	breach     *Breach
}

func (h *history) broken(p Promise, format string, args ...any) {
	if !h.rolledBack {
		h.harmed(p, format, args...)
	}
}

// harmed is broken for what must not happen after a restore from an old backup either.
func (h *history) harmed(p Promise, format string, args ...any) {
	if h.breach == nil {
		h.breach = &Breach{p, fmt.Sprintf(format, args...)}
		h.note("BROKEN", h.breach.Error())
	}
}

// The loop's bulkhead would keep a panic to itself, but for its line in the log.
func init() {
	slog.SetDefault(slog.New(slog.NewTextHandler(panicking{}, &slog.HandlerOptions{Level: slog.LevelError})))
}

type panicking struct{}

func (panicking) Write(line []byte) (int, error) { panic(string(line)) }

func (h *history) wantNoPanic(work func()) {
	defer func() {
		if cause := recover(); cause != nil {
			h.harmed(SpeaksForItself, "a panic: %v", cause)
		}
	}()
	work()
}

func (h *history) advance() { h.progress, h.statuses = h.progress+1, 0 }

func (h *history) moment() moment {
	h.clock++
	return h.clock
}

func (h *history) tenancy(id string) *tenancy {
	for _, t := range h.tenancies {
		if t.id == id {
			return t
		}
	}
	return nil
}

func (h *history) tenancyOf(host *v1alpha1.Host) *tenancy {
	if host == nil || host.Spec.Binding == nil {
		return nil
	}
	return h.tenancy(host.Spec.Binding.ID)
}

// What operators and faults did.

// machineDeleted is no order for a Node that is only half adopted.
func (h *history) machineDeleted(m *machine) {
	if !h.kube.going(m.Ref.Namespace) && (m.Adopted == nil || m.life.committed.bound) {
		m.life.deleted = h.moment()
	}
}

func (h *history) hostDeleted(host *v1alpha1.Host) {
	if t := h.tenancyOf(host); t != nil && !h.kube.uninstalling {
		t.pruned, t.troubled = true, true
	}
}

func (h *history) hostRetired(host *v1alpha1.Host) {
	if t := h.tenancyOf(host); t != nil && !h.kube.uninstalling {
		t.dismissed = true
	}
}

func (h *history) hostVanished(host *v1alpha1.Host) {
	h.waiveAttempts(slotOf(host.Name))
	if t := h.tenancyOf(host); t != nil {
		t.troubled = true
	}
}

func (h *history) hostCreated(slot int) {
	host := &h.hosts[slot]
	host.created, host.unknowable = h.moment(), host.amnesia
}

func (h *history) journalLost(slot int) {
	host := &h.hosts[slot]
	host.amnesia, host.lostJournal = host.holds != nil || host.data != "", true
	if o := h.kube.hosts.now[slot]; o != nil && o.Spec.JournalID == "" {
		host.unknowable = host.amnesia
	}
}

// freeHostCleaned is the operator's word that no fencer has an order, and that a Node joined by hand may go.
func (h *history) freeHostCleaned(slot int) {
	h.waiveAttempts(slot)
	if t := h.hosts[slot].holds; t != nil && t.adopted && !t.bound {
		t.dismissed = true
	}
}
