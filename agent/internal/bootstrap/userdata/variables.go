package userdata

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/jinja"
)

const metaData = "ds.meta_data."

// Variables are what a template may ask for.
type Variables struct {
	Host, ProviderID string
	// Addresses has the Node's address first.
	Addresses []string
	// Own are the Host's spec.variables. Each hides a built-in one of its name.
	Own map[string]string `json:"-"`
}

// BuiltIn are those that need no spec.variables.
func (v Variables) BuiltIn() map[string]string {
	values := map[string]string{"provider_id": v.ProviderID, "providerid": v.ProviderID}
	for _, name := range []string{"hostname", "local_hostname", "public_hostname", "name", "instance_id", "uuid"} {
		values[name] = v.Host
	}
	for _, address := range slices.Backward(v.Addresses) {
		if ip, err := netip.ParseAddr(address); err == nil && ip.Is4() {
			values["local_ipv4"] = address
		} else if err == nil {
			values["local_ipv6"] = address
		}
	}
	return values
}

// scope has each name with hyphens and with underscores, as cloud-init's has.
func (v Variables) scope() jinja.Scope {
	short, all := map[string]string{}, map[string]string{}
	underscores := strings.NewReplacer("-", "_", ".", "_")
	for _, name := range slices.Sorted(maps.Keys(v.Own)) {
		all[underscores.Replace(name)] = v.Own[name]
	}
	maps.Copy(all, v.Own)
	for name, value := range v.BuiltIn() {
		if own, ok := all[name]; ok {
			value = own
		}
		short[name], short[strings.ReplaceAll(name, "_", "-")] = value, value
	}
	maps.Copy(all, short)
	source := jinja.Scope{Scopes: map[string]jinja.Scope{"meta_data": {Strings: all}, "meta-data": {Strings: all}}}
	return jinja.Scope{Strings: short, Scopes: map[string]jinja.Scope{"v1": {Strings: short}, "ds": source}}
}

// MissingVariable is one that a Host could be given.
type MissingVariable struct {
	Host, Name string
	Line       int
}

func (e *MissingVariable) Error() string {
	return fmt.Sprintf("line %d: Host %s has no variable %s; add %s to its spec.variables, or write {{ %s | default('…') }}",
		e.Line, e.Host, metaData+e.Name, e.Name, metaData+e.Name)
}

// explain adds the remedy for an unknown variable.
func (v Variables) explain(err error) error {
	fault, ok := errors.AsType[*jinja.Error](err)
	if !ok || fault.Unknown == "" {
		return err
	}
	if name := strings.ReplaceAll(fault.Unknown, "-", "_"); strings.HasSuffix(name, "local_ipv4") || strings.HasSuffix(name, "local_ipv6") {
		return fmt.Errorf("line %d: Host %s has no address for the jinja variable %s; give it one, or ask first whether that 'is defined'", fault.Line, v.Host, fault.Unknown)
	}
	if name, ok := strings.CutPrefix(fault.Unknown, metaData); ok {
		return &MissingVariable{v.Host, name, fault.Line}
	}
	return fmt.Errorf("%w; write %sKEY for a key of the spec.variables of Host %s, or for hostname, provider_id or local_ipv4, "+
		"or put text that is no jinja between {%% raw %%} and {%% endraw %%}", err, metaData, v.Host)
}
