package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infra "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/logs"
	"github.com/hostlease/hostlease/coordinator/internal/store"
	"github.com/hostlease/hostlease/lease"
)

const (
	logsPoll = 500 * time.Millisecond
	// catchUpLimit ends the wait for a step that prints faster than its agent may send.
	catchUpLimit = time.Minute

	keptInMemory = "A log with no failure is kept only until the agent restarts"
)

func newLogs(target *Cluster) *cobra.Command {
	var follow, previous bool
	cmd := &cobra.Command{
		Use:   "logs NAME",
		Short: "Print what a host's hooks, bootstrap and cleaning did and printed",
		Long: "Print the last 256 KiB of each step for the host's Machine, or for its last one if it has none.\n" +
			"You must be able to read Secrets in the Machine's namespace. A team gives that as --namespace.",
		Example: "  hostlease-coordinator host logs worker-0 --previous --namespace fleet",
		Args:    oneHost,
		RunE: target.run(func(cmd *cobra.Command, c apiClient, args []string) error {
			r := logReader{api: c, host: args[0], previous: previous, stderr: cmd.ErrOrStderr()}
			out := newLogPrinter(cmd.OutOrStdout())
			if follow {
				return r.follow(cmd.Context(), out)
			}
			return r.printOnce(cmd.Context(), out)
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until no step is running")
	cmd.Flags().BoolVarP(&previous, "previous", "p", false, "print those of the host's last Machine, not its present one")
	cmd.MarkFlagsMutuallyExclusive("follow", "previous")
	return cmd
}

// logReader finds one log of a host.
type logReader struct {
	api      apiClient
	host     string
	previous bool
	stderr   io.Writer

	// object is nil for a team, and fleet is its namespace if that is known.
	object *v1alpha1.Host
	fleet  string
	// binding is the host's present one, if it has one that the user can see, and tenant its namespace.
	binding lease.BindingID
	tenant  string
	// namespaces may have its logs.
	namespaces []string
	// unknown says that the namespace has no such Host, though the user could see one.
	unknown bool
	said    []string
}

// say tells of each thing once.
func (r *logReader) say(format string, args ...any) {
	if text := lease.Printable(fmt.Sprintf(format, args...)); !slices.Contains(r.said, text) {
		r.said = append(r.said, text)
		fmt.Fprintln(r.stderr, text)
	}
}

// locate goes by the Host, or for a team by its own Machines.
func (r *logReader) locate(ctx context.Context) error {
	h := &v1alpha1.Host{}
	err := r.api.Get(ctx, client.ObjectKey{Namespace: r.api.namespace, Name: r.host}, h)
	if r.binding = ""; err == nil {
		r.object, r.fleet = h, h.Namespace
		if r.tenant, r.namespaces = logs.TenantOf(h), logs.Namespaces(h); h.Spec.Binding != nil {
			r.binding = lease.BindingID(h.Spec.Binding.ID)
		}
		return nil
	}
	if !store.Absent(err) && !apierrors.IsForbidden(err) {
		return err
	}
	r.tenant, r.namespaces, r.unknown = r.api.namespace, []string{r.api.namespace}, store.Absent(err)
	var machines infra.HostleaseMachineList
	if err := r.api.List(ctx, &machines, client.InNamespace(r.api.namespace)); err != nil && !store.Absent(err) {
		return fmt.Errorf("find the Machine on host %s: %w", r.host, err)
	}
	for _, m := range machines.Items {
		if r.unknown = false; m.Annotations[v1alpha1.HostAnnotation] == r.host {
			r.binding, r.fleet = lease.BindingID(m.Annotations[v1alpha1.BindingAnnotation]), m.Annotations[v1alpha1.HostNamespaceAnnotation]
		}
	}
	return nil
}

// ask brings the Secrets up to date, where a coordinator may serve the namespace.
func (r *logReader) ask(ctx context.Context, follow bool) logs.Answer {
	if r.unknown {
		return logs.Answer{Problem: noSuchHost{client.ObjectKey{Namespace: r.api.namespace, Name: r.host}}.Error(), Lasting: true}
	}
	return logs.Ask(ctx, r.api, r.api.namespace, logs.Request{Host: r.host, Fleet: r.fleet, Follow: follow})
}

// read returns the log that is wanted, or nil.
func (r *logReader) read(ctx context.Context) (wanted *logs.Stored, _ error) {
	present := r.binding != "" && !r.previous
	var refused error
	for _, namespace := range r.namespaces {
		if present && namespace != r.tenant {
			continue
		}
		found, skipped, err := logs.Read(ctx, r.api, namespace, r.host)
		if apierrors.IsForbidden(err) {
			refused = err
		} else if err != nil {
			return nil, err
		}
		for _, why := range skipped {
			r.say("Passing over %v", why)
		}
		for _, log := range found {
			fits := present == (log.Binding == r.binding && r.binding != "") && (!r.previous || log.Binding != "")
			if fits && (wanted == nil || log.Begun.After(wanted.Begun)) {
				wanted = &log
			}
		}
	}
	if wanted != nil && refused != nil {
		r.say("There may be a later log. Cannot %v", refused)
		return wanted, nil
	}
	return wanted, refused
}

func (r *logReader) missing(a logs.Answer) error {
	switch {
	case a.Problem != "":
		return fmt.Errorf("no such log of host %s is stored, and %s", r.host, lease.Printable(a.Problem))
	case r.binding != "" && !r.previous:
		return fmt.Errorf("host %s has not begun to work for its Machine; wait with --follow, or see its last one's with --previous", r.host)
	}
	return fmt.Errorf("host %s has no log of an earlier Machine. %s", r.host, keptInMemory)
}

func (r *logReader) introduce(log *logs.Stored, a logs.Answer) {
	if log.Binding == "" {
		r.say("Host %s, cleaned with no Machine", r.host)
	} else {
		r.say("Host %s, Machine %s in namespace %s", r.host, log.Machine, log.Namespace)
	}
	if facts := (binding.HostFacts{Host: r.object}); r.object != nil && log.Binding != "" && log.Binding != r.binding && !facts.Released(log.Binding) {
		r.say("The host may have had a later Machine. %s", keptInMemory)
	}
	if a.Problem != "" {
		r.say("This is what was stored earlier, since %s", a.Problem)
	}
}

func (r *logReader) printOnce(ctx context.Context, out *logPrinter) error {
	if err := r.locate(ctx); err != nil {
		return err
	}
	for until := time.Now().Add(catchUpLimit); ; {
		before, err := r.read(ctx)
		if err != nil { // whoever may not read it has nothing sent
			return err
		}
		answer := r.ask(ctx, false)
		log, err := r.read(ctx)
		switch {
		case err != nil:
			return err
		case log == nil:
			return r.missing(answer)
		case log.Incomplete && answer.Problem == "" && (before == nil || !reflect.DeepEqual(before.Log, log.Log)) && time.Now().Before(until):
			continue
		}
		if r.introduce(log, answer); log.Incomplete {
			r.say("The host had further output, which has not arrived")
		}
		return errors.Join(out.print(log.Log), out.endLine())
	}
}

// follow ends when no step runs, when the Machine is gone, or at an interrupt.
func (r *logReader) follow(ctx context.Context, out *logPrinter) error {
	if err := r.locate(ctx); err != nil {
		return err
	}
	err := r.keepPrinting(ctx, out)
	if ctx.Err() != nil {
		err = nil
	}
	return errors.Join(err, out.endLine())
}

func (r *logReader) keepPrinting(ctx context.Context, out *logPrinter) error {
	var answer logs.Answer
	var asked time.Time
	for released := false; ; {
		if time.Since(asked) > logs.RenewEvery {
			answer, asked = r.ask(ctx, true), time.Now()
			now := *r
			if err := now.locate(ctx); err != nil {
				return err
			}
			released = now.binding != r.binding
		}
		log, err := r.read(ctx)
		if err != nil {
			return err
		}
		hopeless := answer.Lasting || released || r.binding == "" && answer.Problem != ""
		switch {
		case log != nil:
			r.introduce(log, answer)
			if err := out.print(log.Log); err != nil || log.Running == "" && !log.Incomplete {
				return err
			}
			if hopeless {
				return errors.New("the rest of the log cannot be had")
			}
		case hopeless || r.binding == "":
			return r.missing(answer)
		case answer.Problem != "":
			r.say("Waiting, since %s", answer.Problem)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(logsPoll):
		}
	}
}
