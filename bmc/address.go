package bmc

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/bougou/go-ipmi/pkg/types"
)

type protocol string

const (
	ipmiProtocol    protocol = "ipmi"
	redfishProtocol protocol = "redfish"

	serviceRoot = "/redfish/v1"
)

var (
	ipmiSchemes    = []string{"ipmi", "libvirt"}
	redfishSchemes = []string{
		"redfish", "redfish-virtualmedia", "redfish-uefihttp", "idrac-redfish", "idrac-virtualmedia", "ilo5-redfish", "ilo5-virtualmedia",
	}
	// A name, or an IPv6 address whose form url.Parse has checked; then the port.
	hostPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^([\pL\w][\pL\w.-]*|\[[[:xdigit:]:.]+(%[\w.-]+)?\])(:\d*)?$`)
	})
	privileges = map[string]types.PrivilegeLevel{
		"USER": types.PrivilegeLevelUser, "OPERATOR": types.PrivilegeLevelOperator, "ADMINISTRATOR": types.PrivilegeLevelAdministrator,
	}
)

// Address says where a BMC is. Its zero value means in band.
type Address struct {
	protocol protocol
	host     string
	port     int

	plainText bool
	system    string

	privilege   types.PrivilegeLevel
	cipherSuite types.CipherSuiteID // 0, which means no encryption, is never asked for
}

const addressForms = "write ipmi://HOST[:PORT] or redfish://HOST[/redfish/v1/Systems/ID], with an IPv6 address in brackets"

// ParseAddress reads an address as Metal3 writes it. Its errors do not quote
// text that could be a password.
func ParseAddress(text string) (Address, error) {
	text = strings.TrimSpace(text)
	if strings.Contains(text, "@") {
		return Address{}, errors.New("a BMC address must not hold credentials; give the user name and the password file apart")
	}
	if ip, err := netip.ParseAddr(text); err == nil && ip.Is6() {
		text = "[" + text + "]"
	}
	if !strings.Contains(text, "://") {
		text = "ipmi://" + text
	}
	u, err := url.Parse(text)
	if err != nil || !hostPattern().MatchString(u.Host) {
		return Address{}, errors.New("the BMC address has no valid host and port; " + addressForms)
	}
	a := Address{host: u.Hostname()}
	scheme, transport, _ := strings.Cut(u.Scheme, "+")
	switch {
	case slices.Contains(ipmiSchemes, u.Scheme):
		err = a.readIPMI(u)
	case slices.Contains(redfishSchemes, scheme) && slices.Contains([]string{"", "http", "https"}, transport):
		err = a.readRedfish(u, transport == "http")
	default:
		err = fmt.Errorf("%s:// is no known kind of BMC address; %s", u.Scheme, addressForms)
	}
	if err == nil && u.Port() != "" {
		if a.port, err = strconv.Atoi(u.Port()); err != nil || a.port < 1 || a.port > 65535 {
			err = errors.New("the BMC's port must be from 1 to 65535")
		}
	}
	if err != nil {
		return Address{}, err
	}
	return a, nil
}

func (a *Address) readIPMI(u *url.URL) error {
	a.protocol, a.port, a.privilege = ipmiProtocol, 623, types.PrivilegeLevelAdministrator
	if strings.Trim(u.Path, "/") != "" {
		return errors.New("an IPMI address has no path; for Redfish, start it with redfish://")
	}
	options, err := url.ParseQuery(strings.ToLower(u.RawQuery))
	if err != nil {
		return errors.New("the address's options cannot be read; join them with &")
	}
	for key, values := range options {
		if len(values) > 1 {
			return errors.New("the address gives an option twice; remove one")
		}
		switch value := strings.ToUpper(values[0]); key {
		case "privilegelevel":
			if a.privilege = privileges[value]; a.privilege == 0 {
				return errors.New("privilegelevel must be USER, OPERATOR or ADMINISTRATOR")
			}
		case "ciphersuite":
			suite, err := strconv.ParseUint(value, 10, 8)
			if a.cipherSuite = types.CipherSuiteID(suite); err != nil || !slices.Contains(cipherSuites, a.cipherSuite) {
				return errors.New("ciphersuite must be 17 or 3")
			}
		default:
			return errors.New("an IPMI address takes only the options privilegelevel and ciphersuite")
		}
	}
	return nil
}

func (a *Address) readRedfish(u *url.URL, plainText bool) error {
	a.protocol, a.port, a.plainText = redfishProtocol, 443, plainText
	if plainText {
		a.port = 80
	}
	if u.RawQuery != "" {
		return errors.New("a Redfish address takes no options; remove what follows the ?")
	}
	// With two slashes in front, a path would read as another host.
	if path := "/" + strings.Trim(u.EscapedPath(), "/"); path != "/" && path != serviceRoot && path != systemsPath {
		a.system = path
	}
	return nil
}

// IsRedfish reports whether the BMC is reached over Redfish.
func (a Address) IsRedfish() bool { return a.protocol == redfishProtocol }

// HasTLS reports whether the BMC shows a certificate before it gets a password.
func (a Address) HasTLS() bool { return a.IsRedfish() && !a.plainText }

func (a Address) hostPort() string { return net.JoinHostPort(a.host, strconv.Itoa(a.port)) }

// bracketedHost is for libraries that join host and port with a bare colon.
func (a Address) bracketedHost() string {
	return strings.TrimSuffix(net.JoinHostPort(a.host, ""), ":")
}

// String returns the address without its options, or "in-band".
func (a Address) String() string {
	if a.protocol == "" {
		return "in-band"
	}
	scheme := string(a.protocol)
	if a.plainText {
		scheme += "+http"
	}
	return (&url.URL{Scheme: scheme, Host: a.hostPort()}).String() + a.system
}
