package logs

import (
	"errors"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hostlease/hostlease/lease"
)

func TestANewLogTakesTheOldestsPlace(t *testing.T) {
	s := make(shelf, lease.KeptLogs)
	for _, answer := range []struct{ has, want string }{{"a b", "a b"}, {"c", "b c"}, {"c d", "c d"}, {"d", "c d"}, {"e f", "e f"}} {
		var news []lease.Log
		for b := range strings.FieldsSeq(answer.has) {
			news = append(news, lease.Log{Binding: lease.BindingID(b)})
		}
		_, err := s.take(news)
		older, newer := s[0], s[1]
		if older.Begun.After(newer.Begun) {
			older, newer = newer, older
		}
		if got := string(older.Binding + " " + newer.Binding); err != nil || got != answer.want {
			t.Fatalf("after %q the shelf has %q, want %q: %v", answer.has, got, answer.want, err)
		}
	}
}

func TestAForeignSecretIsLeftAlone(t *testing.T) {
	foreign := Stored{unusable: errors.New("not ours")}
	news := []lease.Log{{Binding: "older"}, {Binding: "latest"}}
	s := shelf{foreign, {}}
	if _, err := s.take(news); err != nil || s[0].Binding != "" || s[1].Binding != "latest" {
		t.Errorf("the shelf has %+v", s)
	}
	if _, err := (shelf{foreign, foreign}).take(news); !errors.Is(err, foreign.unusable) {
		t.Errorf("with no room: got %v", err)
	}
}

func TestEveryHostHasSecretsOfItsOwn(t *testing.T) {
	long := strings.Repeat("a.", 126)
	if a, b := secretName(long+"a", 0), secretName(long+"b", 0); a == b || len(validation.IsDNS1123Subdomain(a)) > 0 {
		t.Errorf("got %q and %q", a, b)
	}
}

func TestALaterCleaningIsTheLatestLog(t *testing.T) {
	cleaning := func(id lease.StepID) lease.Log { return lease.Log{Steps: []lease.LogStep{{ID: id}}} }
	s, machine := make(shelf, lease.KeptLogs), lease.Log{Binding: "m"}
	for _, news := range [][]lease.Log{{cleaning("first"), machine}, {machine, cleaning("second")}, {machine, cleaning("second")}} {
		if _, err := s.take(news); err != nil {
			t.Fatal(err)
		}
	}
	if got := s.of(cleaning("second")); len(got.Steps) != 1 || !got.Begun.After(s.of(machine).Begun) {
		t.Errorf("the shelf has %+v", s)
	}
}

func TestNoMachinesNameKeepsALogFromBeingStored(t *testing.T) {
	long := strings.Repeat("a", 62)
	for machine, want := range map[string]string{"pool-x.1": "pool-x.1", long + "-b": long, "no name": "", "": ""} {
		if got := labelValue(machine); got != want {
			t.Errorf("%q: got %q, want %q", machine, got, want)
		}
	}
}
