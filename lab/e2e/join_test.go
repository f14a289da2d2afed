package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/proxy"
	"github.com/hostlease/hostlease/lease"
)

func parseToken(l *lab.Lab, text string) lease.Token {
	token, err := lease.ParseToken(text)
	l.Must(err)
	return token
}

func wantJoin(t *testing.T, h *lab.Host, token string, status int, parts ...string) {
	t.Helper()
	result := h.Join(token)
	if result.ExitCode != status {
		t.Fatalf("join of %s: %+v, want status %d", h.Name, result, status)
	}
	wantContains(t, result.Stdout+result.Stderr, parts...)
}

func startJoin(h *lab.Host, token string) <-chan lab.Result {
	ended := make(chan lab.Result, 1)
	go func() { ended <- h.Join(token) }()
	return ended
}

// wantJoinRefused also wants the server's files as they were.
func wantJoinRefused(t *testing.T, l *lab.Lab, h *lab.Host, token string, parts ...string) {
	t.Helper()
	before := readTree(l, filepath.Dir(h.ConfigFile))
	wantJoin(t, h, token, 1, parts...)
	if after := readTree(l, filepath.Dir(h.ConfigFile)); !maps.Equal(before, after) {
		t.Errorf("a refused join left %q", slices.Sorted(maps.Keys(after)))
	}
}

func wantTokenUsed(t *testing.T, l *lab.Lab, token, state string, used int) {
	t.Helper()
	type summary struct {
		ID, State string
		Used      int
	}
	var list []summary
	l.Must(json.Unmarshal([]byte(l.CoordinatorCommand("token", "list", "-o", "json").Stdout), &list))
	if want := (summary{parseToken(l, token).ID, state, used}); !slices.Contains(list, want) {
		t.Errorf("the tokens are %+v, want %+v", list, want)
	}
}

func TestJoinByToken(t *testing.T) {
	l := lab.Start(t, lab.CoordinatorFlags("--max-pending-hosts=1"))
	token := l.CreateToken("--label=rack=r1", "--label=role=worker", "--uses=2")
	first, other := l.NewStranger("first"), l.NewStranger("other")

	releaseHosts := l.Coordinator.Proxy.HoldWatches(proxy.Hosts)
	step(t, "a pasted token makes a Pending Host, with no agent running, and no more may wait", func() {
		wantJoin(t, first, "\ufeff  "+strings.TrimSpace(token)+" \r\n", 0, "Pending", "host approve "+first.Name)
		wantJoinRefused(t, l, other, token, "--max-pending-hosts")
		releaseHosts()
		if k := waitPending(l, first, 1)[0]; k.Fingerprint != fingerprintOf(first) || k.Address == "" || first.Object().Labels["rack"] != "r1" {
			t.Errorf("the Host is %+v", first.Object())
		}
		if info, err := os.Stat(filepath.Join(filepath.Dir(first.ConfigFile), "tls.key")); err != nil || info.Mode() != 0o600 {
			t.Errorf("the key is %v, %v", info, err)
		}
	})
	twin := l.NewStranger("twin")
	twin.Name = first.Name
	step(t, "its name is taken, and no more Hosts may wait", func() {
		wantJoinRefused(t, l, twin, token, "is taken", "waits for approval", fingerprintOf(first))
		wantJoinRefused(t, l, other, token, "--max-pending-hosts")
	})
	step(t, "approval makes it Available, and a second join changes nothing", func() {
		first.Agent.Start()
		first.WaitLog("pending approval", 1)
		wantExit(t, l, 0, approve("-l", "rack=r1"))
		l.WaitFree(first)
		key := fingerprintOf(first)
		if wantJoin(t, first, token, 0, "enrolled already"); fingerprintOf(first) != key {
			t.Error("the key has changed")
		}
		wantJoinRefused(t, l, twin, token, "is taken", "enrolled already")
		wantTokenUsed(t, l, token, "Valid", 1)
	})
	step(t, "each bad token gets its own error", func() {
		revoked, once := l.CreateToken(), l.CreateToken("--uses=1", "--auto-approve")
		wantExit(t, l, 0, []string{"token", "revoke", parseToken(l, revoked).ID})
		wantJoin(t, l.NewStranger("once"), once, 0, "approved")
		unknown, guessed, foreign := parseToken(l, token), parseToken(l, token), parseToken(l, token)
		unknown.ID = "0123456789"
		guessed.Secret[0]++
		foreign.Pin[0]++
		for text, want := range map[string]string{
			l.CreateToken("--ttl=1ms"): "expired", revoked: "is revoked", once: "used up", token[:len(token)-5]: "mistyped",
			unknown.Encode(): "knows no token", guessed.Encode(): "knows no token", foreign.Encode(): "wrong gate",
		} {
			wantJoinRefused(t, l, other, text, want)
		}
		if other.Object() != nil {
			t.Error("a refused server has a Host")
		}
		wantTokenUsed(t, l, token, "Valid", 1)
	})
	step(t, "a Host that was declared ahead waits, whatever the token says", func() {
		declared := l.NewStranger("declared", lab.Labels(map[string]string{"rack": "r9"}))
		declared.Apply()
		wantJoin(t, declared, l.CreateToken("--auto-approve", "--label=rack=r1,role=worker"), 0, "Pending")
		waitPending(l, declared, 1)
		if labels := declared.Object().Labels; labels["role"] != "" {
			t.Errorf("before the approval its labels are %v", labels)
		}
		wantExit(t, l, 0, approve(declared.Name))
		if labels := declared.Object().Labels; labels["rack"] != "r9" || labels["role"] != "worker" {
			t.Errorf("its labels are %v", labels)
		}
		wantExit(t, l, 0, []string{"host", "retire", declared.Name, "--force", "--yes"})
		l.WaitHostGone(declared)
		twin.Name = declared.Name
		wantJoin(t, twin, token, 0, "Pending")
		twin.Agent.Start()
		twin.WaitLog("pending approval", 1)
	})
	step(t, "a pruned Host's server keeps its name", func() {
		prune(l, first)
		usurper, waits := l.NewStranger("usurper"), l.CreateToken()
		usurper.Name = first.Name
		// No more Hosts may wait, so these joins make none.
		l.Wait("its key to be heard", func() bool { return strings.Contains(usurper.Join(waits).Stderr, "whose Host was deleted") })
		wantJoinRefused(t, l, usurper, l.CreateToken("--auto-approve"), "is taken", fingerprintOf(first))
		if first.Object() != nil {
			t.Error("a token has made the Host anew")
		}
	})
	step(t, "no token approves the name of a pruned Host whose agent is not heard", func() {
		waitPending(l, twin, 1)
		wantExit(t, l, 0, approve(twin.Name))
		l.WaitFree(twin) // so another Host may wait
		away, usurper, auto := l.NewStranger("away"), l.NewStranger("usurper-of-away"), l.CreateToken("--auto-approve")
		wantJoin(t, away, auto, 0, "approved")
		l.Wait("its name to be recorded", func() bool {
			return strings.Contains(string(lab.Get[corev1.Secret](l, "hostlease-ca").Data["record.json"]), away.Name)
		})
		prune(l, away)
		usurper.Name = away.Name
		wantJoin(t, usurper, auto, 0, "Pending")
	})
	step(t, "a restore revives no revoked token", func() {
		revoked := l.CreateToken()
		id := parseToken(l, revoked).ID
		backup := lab.Get[corev1.Secret](l, "hostlease-token-"+id)
		backup.UID, backup.ResourceVersion = "", ""
		wantExit(t, l, 0, []string{"token", "revoke", id})
		if l.Cluster.Client.Update(t.Context(), backup.DeepCopy()) == nil {
			t.Error("the backup has overwritten the revocation")
		}
		l.Delete(backup)
		l.Create(backup)
		wantJoinRefused(t, l, other, revoked, "from a backup")
		wantTokenUsed(t, l, revoked, "Restored", 0)
	})
	step(t, "wrong usage is told apart, and the secret is nowhere", func() {
		for _, flag := range []string{"--ttl=0", "--uses=0", "--label=a b=c", "--label=hardware.hostlease.io/gpus=8"} {
			wantExit(t, l, 2, []string{"token", "create", flag})
		}
		wantExit(t, l, 1, []string{"token", "revoke", "0123456789"}, "no token")
		wantExit(t, l, 1, []string{"token", "create", "--namespace=default"}, "--insecure-etcd")
		line := strings.TrimSpace(token)
		said := fmt.Sprint(l.Coordinator.Log(), lab.Get[corev1.Secret](l, "hostlease-token-"+parseToken(l, token).ID), l.CoordinatorCommand("token", "list"))
		for _, result := range []lab.Result{
			other.Join(token, line), other.Join(token, "--token-file="+line), other.Join(token, "--name=No_Name"), l.CoordinatorCommand("token", "revoke", line),
		} {
			if said += result.Stderr; result.ExitCode != 2 {
				t.Errorf("got %+v, want status 2", result)
			}
		}
		if strings.Contains(said, strings.Split(line, ".")[2][:20]) {
			t.Errorf("the token is in:\n%s", said)
		}
	})
}

func TestUsesOfATokenHoldUnderRacesAndFaults(t *testing.T) {
	l := lab.Start(t, lab.ExternalEtcd, lab.LeaderElection)
	step(t, "a join whose answers are lost counts once", func() {
		token, h := l.CreateToken("--uses=1", "--auto-approve"), l.NewStranger("lost")
		end := l.Coordinator.Proxy.LoseAnswers(proxy.ObjectWrites(proxy.Hosts))
		ended := startJoin(h, token)
		l.Wait("the Host", func() bool { return h.Object() != nil })
		end()
		if result := <-ended; result.ExitCode != 0 {
			t.Fatalf("join: %+v", result)
		}
		wantTokenUsed(t, l, token, "UsedUp", 1)
		h.Agent.Start()
		l.WaitFree(h)
	})
	step(t, "a join that could not store its files goes on with the same key", func() {
		token, h := l.CreateToken("--uses=1"), l.NewStranger("full")
		obstacle := filepath.Join(filepath.Dir(h.ConfigFile), "tls.crt")
		l.Must(os.Mkdir(obstacle, 0o755))
		wantJoin(t, h, token, 1, "run the join again")
		l.Must(os.Remove(obstacle))
		wantJoin(t, h, token, 0, "Pending")
		wantTokenUsed(t, l, token, "UsedUp", 1)
	})
	step(t, "a name that is taken at the last moment costs no use", func() {
		token, h := l.CreateToken("--uses=1"), l.NewStranger("late")
		hold := l.Coordinator.Proxy.Hold(proxy.ObjectWrites(proxy.Hosts).Containing(h.Name))
		ended := startJoin(h, token)
		l.Wait("the Host's creation", hold.Sprung)
		wantTokenUsed(t, l, token, "UsedUp", 1)
		h.Issue()
		hold.Release()
		wantContains(t, (<-ended).Stderr, "is taken")
		wantTokenUsed(t, l, token, "Valid", 0)
	})
	step(t, "a name that is retired at the last moment gets a key that counts", func() {
		h := l.NewStranger("retired")
		hold := l.Coordinator.Proxy.Hold(func(c proxy.Call) bool { return c.Verb == proxy.Get && c.Resource == proxy.Hosts && c.Name == h.Name })
		ended := startJoin(h, l.CreateToken("--auto-approve"))
		l.Wait("the look for the Host", hold.Sprung)
		h.Apply()
		l.RetireHost(h, "--force")
		l.WaitHostGone(h)
		hold.Release()
		wantContains(t, (<-ended).Stdout, "approved")
		if id := h.Object().Spec.EnrollmentID; !strings.HasSuffix(id, ".1") {
			t.Errorf("the enrolment %s is of the generation that was revoked", id)
		}
	})
	l.AddCoordinator()
	// race returns how many of the servers get in.
	race := func(token string, name func(int) string) (joined int) {
		var ends []<-chan lab.Result
		for i := range 8 {
			h := l.NewStranger(fmt.Sprint(parseToken(l, token).ID, "-", i))
			h.Name = name(i)
			ends = append(ends, startJoin(h, token))
		}
		for _, ended := range ends {
			if (<-ended).ExitCode == 0 {
				joined++
			}
		}
		return joined
	}
	step(t, "two coordinators give out no more uses than there are", func() {
		token := l.CreateToken("--uses=3", "--label=race=uses")
		if joined := race(token, func(i int) string { return fmt.Sprint("racer-", i, "-", l.Namespace) }); joined != 3 {
			t.Errorf("%d servers joined", joined)
		}
		if hosts := l.Kubectl("get", "hosts.hostlease.io", "--selector=race=uses", "--output=name").Stdout; len(strings.Fields(hosts)) != 3 {
			t.Errorf("the Hosts are:\n%s", hosts)
		}
		wantTokenUsed(t, l, token, "UsedUp", 3)
	})
	step(t, "one server gets a name, and the others' uses come back", func() {
		token := l.CreateToken()
		if joined := race(token, func(int) string { return "same-" + l.Namespace }); joined != 1 {
			t.Errorf("%d servers joined", joined)
		}
		wantTokenUsed(t, l, token, "Valid", 1)
	})
}
