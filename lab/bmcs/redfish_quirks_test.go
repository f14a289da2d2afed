package bmcs

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lab/internal/redfish"
)

func change(t *testing.T, conn bmc.Conn, a bmc.Action) {
	t.Helper()
	must(t, bmc.Change(bounded(t), conn, a, nil))
}

func wantPower(t *testing.T, conn bmc.Conn, state bmc.Power) {
	t.Helper()
	got, err := conn.Power(bounded(t))
	must(t, err)
	want(t, "power", got, state)
}

// The count of refusals shows that a quirk struck, and what it cost.
func TestPowerQuirks(t *testing.T) {
	t.Parallel()
	type quirks = []redfish.Quirk
	offAndOn := []string{"ForceOff", "On"}
	for name, tc := range map[string]struct {
		quirks   quirks
		own      bool
		resets   []string
		refusals int
	}{
		"Quirk01 types in the ActionInfo": {quirks{redfish.TypesInActionInfo, redfish.NoPowerCycle}, true, []string{"ForceRestart"}, 0},
		"Quirk01 types nowhere":           {quirks{redfish.TypesNowhere, redfish.NoPowerCycle}, true, []string{"ForceRestart"}, 1},
		"Quirk02 already there, 409":      {quirks{redfish.AlreadyThere409}, false, nil, 2},
		"Quirk02 already there, 400":      {quirks{redfish.AlreadyThere400}, false, nil, 2},
		"Quirk03 conflict after off":      {quirks{redfish.ConflictAfterOff}, false, offAndOn, 2},
		"Quirk04 busy after a change":     {quirks{redfish.BusyAfterChange}, false, offAndOn, 2},
		"Quirk07 no PowerCycle":           {quirks{redfish.NoPowerCycle}, false, offAndOn, 0},
		"Quirk09 no If-Match on a reset":  {quirks{redfish.NoIfMatchOnReset}, false, offAndOn, 0},
		"Quirk22 503 after acting":        {quirks{redfish.ResetsThen503}, false, offAndOn, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := quirky(t, tc.quirks...)
			if conn := connect(t, s); tc.own {
				must(t, bmc.Command(bounded(t), conn, bmc.Cycle))
			} else {
				change(t, conn, bmc.Cycle)
			}
			wantList(t, "resets", s.Counts().Resets, tc.resets...)
			want(t, "refusals", s.Counts().Refusals, tc.refusals)
			want(t, "state", s.Text(redfish.SystemPath, "PowerState"), "On")
		})
	}
}

func TestQuirk05OnlyOffIsOff(t *testing.T) {
	t.Parallel()
	s := quirky(t, redfish.SlowPower)
	var seen []string
	must(t, bmc.Change(bounded(t), connect(t, s), bmc.Cycle, func(_, got bmc.Power) { seen = append(seen, string(got)) }))
	wantList(t, "states awaited", seen, "powering-off", "powering-off", "powering-on", "powering-on")

	c := onRedfish(t, s.Address()).with(shortTimeout)
	s.Edit(redfish.SystemPath, func(r redfish.Resource) { r["PowerState"] = "PoweringOff" })
	s.Clear(redfish.SlowPower)
	c.fails(1, "power status", "powering-off", "neither on nor off")
	s.Set(redfish.NoPowerState)
	c.fails(1, "power status", "no PowerState")
}

func TestQuirk06AcceptedButStaysOn(t *testing.T) {
	t.Parallel()
	s := quirky(t, redfish.IgnoresPower)
	ctx, giveUp := context.WithCancel(bounded(t))
	wantError(t, bmc.Change(ctx, connect(t, s), bmc.Soft, func(_, _ bmc.Power) { giveUp() }), bmc.ErrNotConfirmed)
	wantList(t, "resets", s.Counts().Resets, "GracefulShutdown")
}

func TestBootQuirks(t *testing.T) {
	t.Parallel()
	type quirks = []redfish.Quirk
	for name, tc := range map[string]struct {
		quirks   quirks
		below    string
		refusals int
	}{
		"Quirk10 If-Match from the header": {quirks{redfish.NeedsIfMatch}, "", 0},
		"Quirk10 If-Match from the body":   {quirks{redfish.NeedsIfMatch, redfish.ETagOnlyInBody}, "", 0},
		"Quirk11 weak ETag":                {quirks{redfish.NeedsIfMatch, redfish.WeakETag}, "", 2},
		"Quirk11 gzip ETag":                {quirks{redfish.NeedsIfMatch, redfish.GzipETag}, "", 2},
		"Quirk11 empty ETag":               {quirks{redfish.EmptyETag}, "", 2},
		"Quirk12 Boot in the Settings":     {quirks{redfish.NeedsIfMatch, redfish.BootInSettings}, "/Settings", 0},
		"Quirk13 bare Settings":            {quirks{redfish.BareSettings}, "", 0},
		"Quirk15 needs all three keys":     {quirks{redfish.NeedsWholeBoot}, "", 0},
		"Quirk15 refuses an unchanged key": {quirks{redfish.RefusesUnchanged}, "", 1},
		"Quirk16 during the self-test":     {quirks{redfish.InPOST}, "", 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := quirky(t, tc.quirks...)
			conn, path := connect(t, s), redfish.SystemPath+tc.below
			must(t, conn.SetBoot(bounded(t), bmc.Boot{Device: bmc.Disk}))
			must(t, conn.SetBoot(bounded(t), bmc.Boot{Device: bmc.PXE})) // with a new ETag, and Enabled as it is
			want(t, "override", s.Boot(path), "Pxe Once")
			want(t, "mode", s.Text(path, "Boot", "BootSourceOverrideMode"), "UEFI")
			want(t, "refusals", s.Counts().Refusals, tc.refusals)
		})
	}
}

func TestQuirk14NoContinuous(t *testing.T) {
	t.Parallel()
	s := quirky(t, redfish.NoContinuous)
	onRedfish(t, s.Address()).fails(1, "boot disk --persistent", "lacks the feature", "for one boot")
	want(t, "override", s.Boot(redfish.SystemPath), "None Disabled")
}

func TestQuirk20SessionsUsedUp(t *testing.T) {
	t.Parallel()
	s := quirky(t, redfish.OneSession)
	holder, c := connect(t, s), onRedfish(t, s.Address())
	c.with(shortTimeout).fails(1, "power status", "busy", "RAC0218", "try again")
	must(t, holder.Close(bounded(t)))
	c.prints("power cycle", "on")
	want(t, "logins", s.Counts().Logins, 2)
}

func TestQuirk21BasicWithoutSessions(t *testing.T) {
	t.Parallel()
	for quirk, logins := range map[redfish.Quirk]int{redfish.NoSessions: 0, redfish.NoToken: 1} {
		s := quirky(t, quirk)
		wantPower(t, connect(t, s), bmc.On)
		want(t, string(quirk)+": logins", s.Counts().Logins, logins)
	}
}

func TestQuirk21ExpiredSession(t *testing.T) {
	t.Parallel()
	s := quirky(t)
	conn := connect(t, s)
	s.ExpireSessions()
	wantPower(t, conn, bmc.On)
	want(t, "logins", s.Counts().Logins, 2)
}

// A BMC that restarts drops its sessions, and may not take the next login yet.
// That must not pass for a wrong password afterwards.
func TestLoginAfterExpiryFailsOnce(t *testing.T) {
	t.Parallel()
	s := quirky(t)
	conn := connect(t, s)
	s.ExpireSessions()
	s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusInternalServerError)
		}
		return r.Method == http.MethodPost
	})
	if _, err := conn.Power(bounded(t)); err == nil {
		t.Fatal("the power was read without a login")
	}
	s.Intercept(nil)
	wantPower(t, conn, bmc.On)
}

func TestQuirk22RetryAfter(t *testing.T) {
	t.Parallel()
	s, asked := quirky(t, redfish.Starting), time.Now()
	wantPower(t, connect(t, s), bmc.On)
	if waited := time.Since(asked); waited < 2*time.Second {
		t.Errorf("waited only %s after two answers with Retry-After: 1", waited)
	}
}

func TestQuirk22RestartIsNeverRepeated(t *testing.T) {
	t.Parallel()
	s := quirky(t, redfish.ResetsThen503)
	conn := connect(t, s)
	wantError(t, bmc.Command(bounded(t), conn, bmc.Cycle), bmc.ErrBusy)
	wantError(t, bmc.Change(bounded(t), conn, bmc.Reset, nil), bmc.ErrBusy)
	wantList(t, "resets", s.Counts().Resets, "PowerCycle", "ForceRestart")
}

func TestQuirk23SeveralSystems(t *testing.T) {
	t.Parallel()
	const second = "/redfish/v1/Systems/2"
	s := quirky(t, redfish.SecondSystem)
	onRedfish(t, s.Address()).fails(1, "power off", "2 systems", "end the address with", redfish.SystemPath, second)
	onRedfish(t, s.Address()+"/redfish/v1/Systems/3").fails(1, "power off", "404", second)
	onRedfish(t, s.Address()+second).prints("power off", "off")
	want(t, "the two states", s.Text(redfish.SystemPath, "PowerState")+s.Text(second, "PowerState"), "OnOff")
}

func TestMistypedFieldIsSkipped(t *testing.T) {
	t.Parallel()
	s := quirky(t)
	s.Edit(redfish.SystemPath, func(r redfish.Resource) { r["Model"], r["Status"] = 750, "fine" })
	change(t, connect(t, s), bmc.TurnOff)
	wantList(t, "resets", s.Counts().Resets, "ForceOff")
}

// The agent keeps its connection for months.
func TestResetActionThatAppearsLate(t *testing.T) {
	t.Parallel()
	s := quirky(t)
	conn := connect(t, s)
	var actions any
	s.Edit(redfish.SystemPath, func(r redfish.Resource) { actions, r["Actions"] = r["Actions"], nil })
	wantError(t, bmc.Command(bounded(t), conn, bmc.TurnOff), bmc.ErrUnsupported)
	s.Edit(redfish.SystemPath, func(r redfish.Resource) { r["Actions"] = actions })
	change(t, conn, bmc.TurnOff)
}
