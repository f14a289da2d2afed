package controller

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// round returns the namespaces that a round has work for, and fails for one.
func round(t *testing.T, b *backlog, failing string) (namespaces []string) {
	_ = b.each(t.Context(), func(_ context.Context, namespace string) error {
		if namespaces = append(namespaces, namespace); namespace == failing {
			return errors.New("refused")
		}
		return nil
	})
	slices.Sort(namespaces)
	return namespaces
}

func TestARoundIsOnlyForTheNamespacesWithNews(t *testing.T) {
	c := withTeams(t, map[string]v1alpha1.HostSpec{"of-a": boundIn("a"), "of-b": boundIn("b")})
	c.loop.SetGrants(binding.Grants{"a": {{}}, "b": {{}}}) // else a new binding entitles a team, and wakes all of it
	want := func(after string, got []string, want ...string) {
		t.Helper()
		if !slices.Equal(got, want) {
			t.Errorf("after %s the round is for %q, want %q", after, got, want)
		}
	}

	c.namespace("a").republish()
	want("a change to a team's cluster", round(t, c.publisher, "a"), "a")
	want("a failure", round(t, c.publisher, ""), "a")

	c.hostChanged(c.hosts.Get("of-a"), c.hosts.Get("of-b"))
	want("a new binding", round(t, c.usage, ""), "a", "b")
	want("a new binding", round(t, c.publisher, ""))

	relabelled := c.hosts.Get("of-a").DeepCopy()
	relabelled.Labels = map[string]string{"rack": "r1"}
	c.hostChanged(c.hosts.Get("of-a"), relabelled)
	for told := 0; told < len(c.namespaces()); told += len(round(t, c.publisher, "")) {
		<-c.publisher.wakeable
	}
}
