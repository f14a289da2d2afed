package doctor

import (
	"context"
	"crypto/x509"
	"fmt"
	"os"
	"time"

	"github.com/hostlease/hostlease/agent/internal/clock"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/lease"
)

// certificateFault says why the gate would refuse the host's certificate, as
// far as the files show. It returns "" if they show nothing.
func certificateFault(c *config.Config, leaf *x509.Certificate, ca *x509.CertPool) string {
	file, remedy := c.Etcd.CertFile, lease.EnrolAgain(c.Name)
	// Within the skew that a clock may have, only the gate can tell.
	switch now := clock.Now(); {
	case now.Add(lease.MaxClockSkew).Before(leaf.NotBefore):
		return fmt.Sprintf("%s is valid only from %s; set this host's clock", file, leaf.NotBefore.UTC().Format(time.RFC3339))
	case now.Add(-lease.MaxClockSkew).After(leaf.NotAfter):
		return fmt.Sprintf("%s expired at %s; if the clock is right, %s", file, leaf.NotAfter.UTC().Format(time.RFC3339), remedy)
	case len(leaf.URIs) != 1 || leaf.URIs[0].Scheme != lease.IdentityScheme:
		return "" // not from enroll, so only its etcd can judge it
	case leaf.URIs[0].Host != c.Name:
		return fmt.Sprintf("%s is that of Host %s, but this host is %s; correct name in the config, or %s", file, leaf.URIs[0].Host, c.Name, remedy)
	}
	if _, err := leaf.Verify(x509.VerifyOptions{Roots: ca, CurrentTime: leaf.NotAfter, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}); err != nil {
		return fmt.Sprintf("%s is from another CA than the one in etcd.caFile; %s", file, remedy)
	}
	return ""
}

func checkCredentials(_ context.Context, c *config.Config) (Verdict, string) {
	credentials, err := c.TLS()
	if err != nil {
		return Failed, err.Error()
	}
	verdict, detail := Warning, "etcd is reached without a certificate, so whoever can write to it can run scripts here; keep it on a private network"
	if credentials != nil && credentials.GetClientCertificate != nil {
		pair, err := credentials.GetClientCertificate(nil)
		if err != nil {
			return Failed, err.Error() + "; check etcd.certFile and etcd.keyFile"
		}
		if fault := certificateFault(c, pair.Leaf, credentials.RootCAs); fault != "" {
			return Failed, fault
		}
		verdict, detail = OK, "the certificate is valid until "+pair.Leaf.NotAfter.UTC().Format(time.RFC3339)
		if clock.Now().After(pair.Leaf.NotAfter) {
			verdict, detail = Warning, "the certificate has expired by this host's clock; the gate goes by its own"
		}
	}
	secrets := []string{c.Etcd.KeyFile, c.BMC.PasswordFile}
	for _, fenced := range c.Fence {
		secrets = append(secrets, fenced.PasswordFile)
	}
	for _, secret := range secrets {
		if info, err := os.Stat(secret); err == nil && info.Mode().Perm()&0o004 != 0 {
			return Warning, fmt.Sprintf("every user can read %s; run 'chmod 600' on it", secret)
		}
	}
	return verdict, detail
}
