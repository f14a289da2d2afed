package pki

import "testing"

func TestChoose(t *testing.T) {
	ca := func(id string, unused bool) *contents {
		return &contents{authority: &Authority{ID: id}, record: record{Unused: unused}}
	}
	old, other, fresh := ca("old", false), ca("other", false), ca("fresh", true)
	for name, tc := range map[string]struct {
		hosts  hostCounts
		main   *contents
		others []*contents
		want   *contents
	}{
		"a deleted CA comes back":                   {hostCounts{"old": 1}, nil, []*contents{other, old}, old},
		"so does one whose Hosts were pruned":       {hostCounts{}, nil, []*contents{fresh, old}, old},
		"a CA that no Host fits gives way":          {hostCounts{"old": 2, "": 1}, other, []*contents{old}, old},
		"so does one that fewer Hosts fit":          {hostCounts{"old": 9, "other": 1}, other, []*contents{old}, old},
		"one that as many fit stays":                {hostCounts{"old": 1, "other": 1}, other, []*contents{old}, other},
		"as does one that unmarked Hosts may fit":   {hostCounts{"old": 1, "": 5}, other, []*contents{old}, other},
		"a restored copy displaces an unused CA":    {hostCounts{}, fresh, []*contents{fresh, old}, old},
		"but not a copy that fits no Host":          {hostCounts{"other": 1}, fresh, []*contents{fresh, old}, fresh},
		"nor once the new CA has a Host":            {hostCounts{"fresh": 1}, fresh, []*contents{old}, fresh},
		"a moved CA is taken up before its Hosts":   {hostCounts{}, old, []*contents{fresh}, old},
		"a CA that fits is kept despite old copies": {hostCounts{"old": 1}, old, []*contents{other}, old},
	} {
		if got := tc.hosts.choose(tc.main, tc.others); got != tc.want {
			t.Errorf("%s: chose %s", name, got.authority.ID)
		}
	}
}
