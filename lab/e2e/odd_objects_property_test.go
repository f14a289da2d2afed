package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/lenient"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/oddity"
)

var oddSeed = flag.Uint64("odd-seed", 1, "the seed of the objects that are made from the CRDs' schemas")

const oddObjectsPerKind = 16

// oddKinds makes objects from the schemas that a lab's API server has.
type oddKinds struct {
	*lab.Lab
	t *testing.T
	// plain shows objects as they are stored.
	plain     client.Client
	generator *oddity.Generator
}

type oddKind struct {
	schema.GroupVersionKind
	properties map[string]apiextensionsv1.JSONSchemaProps
}

// foul is of the spec: a status is written anew.
func foul(o *unstructured.Unstructured) bool { return oddity.Foul(o.Object["spec"]) }

func newOddKinds(t *testing.T, l *lab.Lab) oddKinds {
	config := rest.CopyConfig(l.Cluster.Config)
	config.WarningHandler = rest.NoWarnings{}
	plain, err := client.New(config, client.Options{})
	l.Must(err)
	return oddKinds{l, t, plain, oddity.New(*oddSeed)}
}

func (k oddKinds) kinds(wanted func(crd string) bool) (kinds []oddKind) {
	var crds apiextensionsv1.CustomResourceDefinitionList
	k.Must(json.Unmarshal([]byte(k.Kubectl("get", "--raw=/apis/apiextensions.k8s.io/v1/customresourcedefinitions").Stdout), &crds))
	for _, crd := range crds.Items {
		for _, v := range crd.Spec.Versions {
			if v.Storage && wanted(crd.Name) {
				kinds = append(kinds, oddKind{schema.GroupVersionKind{Group: crd.Spec.Group, Version: v.Name, Kind: crd.Spec.Names.Kind}, v.Schema.OpenAPIV3Schema.Properties})
			}
		}
	}
	return kinds
}

// create returns a kind's share of objects.
func (k oddKinds) create(kind oddKind) (taken []*unstructured.Unstructured) {
	var err error
	for try := 0; len(taken) < oddObjectsPerKind; try++ {
		if try == 20*oddObjectsPerKind {
			k.t.Fatalf("the API server refuses nearly every %s, as with: %.500v", kind.Kind, err)
		}
		spec := k.generator.Generate(kind.properties["spec"])
		o := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
		o.SetGroupVersionKind(kind.GroupVersionKind)
		o.SetNamespace(k.Namespace)
		o.SetName(fmt.Sprint("odd-", len(taken)))
		if err = k.plain.Create(k.t.Context(), o); err == nil {
			taken = append(taken, o)
		}
	}
	return taken
}

func (k oddKinds) spoilStatus(kind oddKind, o *unstructured.Unstructured) {
	if of, has := kind.properties["status"]; has {
		status := k.generator.Generate(of)
		patch, err := json.Marshal(map[string]any{"status": status})
		k.Must(err)
		if err := k.plain.Status().Patch(k.t.Context(), o, client.RawPatch(types.MergePatchType, patch)); !apierrors.IsInvalid(err) {
			k.Must(err)
		}
	}
}

// waitEach waits until done holds for each object. It gets nil for one that is gone.
func (k oddKinds) waitEach(what string, objects []*unstructured.Unstructured, done func(stored *unstructured.Unstructured) bool) {
	for _, o := range objects {
		k.Wait(fmt.Sprintf("%s %s of seed %d %s", o.GetKind(), o.GetName(), *oddSeed, what), func() bool {
			stored := o.DeepCopy()
			err := k.plain.Get(k.t.Context(), client.ObjectKeyFromObject(o), stored)
			if k.Must(client.IgnoreNotFound(err)); err != nil {
				stored = nil
			}
			return done(stored)
		})
	}
}

func TestWhateverOurSchemasAdmitHarmsOnlyItself(t *testing.T) {
	l := lab.Start(t, lab.Under(cluster.ClusterAPI), lab.LostHostTimeout(2*time.Second))
	k := newOddKinds(t, l)
	var objects []*unstructured.Unstructured
	for _, kind := range k.kinds(func(crd string) bool { return strings.Contains(crd, "hostlease") }) {
		for _, o := range k.create(kind) {
			k.spoilStatus(kind, o)
			objects = append(objects, o)
		}
	}
	if !slices.ContainsFunc(objects, foul) {
		t.Fatal("the API server has taken no foul value")
	}

	l.Coordinator.Replace()
	k.waitEach("to say whether it is unreadable", objects, func(stored *unstructured.Unstructured) bool {
		status := fmt.Sprint(stored.Object["status"])
		answered := stored.GetKind() != "Host" || strings.Contains(status, string(v1alpha1.AgentConnected))
		if foul(stored) {
			return answered && strings.Contains(status, string(v1alpha1.ReasonUnreadable))
		}
		return answered && !strings.Contains(status, "must be a time") && !strings.Contains(status, "must be a quantity")
	})
	// Among the odd HostGrants are some that reserve every Host, as they may.
	l.Create(&v1alpha1.HostGrant{ObjectMeta: l.Meta("good"), Spec: v1alpha1.HostGrantSpec{Namespace: l.Namespace, Reserved: true}})
	h := l.AddHost("good")
	l.WaitProvisioned(l.CreateMachine("good"), h)

	for _, o := range objects {
		l.Delete(o)
	}
	k.waitEach("to go", objects, func(stored *unstructured.Unstructured) bool {
		// A fencer's open order or a cluster that is out of sight holds any Host, until the command that it names.
		var status string
		if stored != nil {
			status = fmt.Sprint(stored.Object["status"])
		}
		if containsAll(status, string(v1alpha1.ReasonFencingOpen), "--force") || containsAll(status, string(v1alpha1.ReasonClusterUnreachable), "--force") {
			l.CoordinatorCommand("host", "retire", stored.GetName(), "--force", "--yes")
		}
		return stored == nil
	})
	l.WantRan(h, lab.DeprovisionHook, 0)
}

// None is stored, since that would stop upstream's controllers in every lab. So
// this also covers what an admission webhook would refuse.
func TestWhateverAnySchemaAdmitsIsRead(t *testing.T) {
	l := lab.Start(t)
	k, scheme := newOddKinds(t, l), l.Cluster.Client.Scheme()
	fouls := 0
	for _, kind := range k.kinds(func(string) bool { return true }) {
		if !scheme.Recognizes(kind.GroupVersionKind) {
			continue
		}
		for range oddObjectsPerKind {
			spec := k.generator.Generate(kind.properties["spec"])
			status := k.generator.Generate(kind.properties["status"])
			text, err := json.Marshal(map[string]any{"apiVersion": kind.GroupVersion().String(), "kind": kind.Kind, "spec": spec, "status": status})
			l.Must(err)
			text, err = lenient.Object(scheme, text)
			l.Must(err)
			o, err := scheme.New(kind.GroupVersionKind)
			l.Must(err)
			if err := json.Unmarshal(text, o); err != nil {
				t.Fatalf("seed %d, %s: %v", *oddSeed, kind.Kind, err)
			}
			if oddity.Foul(spec) {
				fouls++
				wantContains(t, lenient.ReportOf(o.(client.Object)).Problem, "must be")
			}
		}
	}
	if fouls == 0 {
		t.Error("no object had a foul value")
	}
}
