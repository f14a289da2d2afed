package cluster

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"net/netip"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

const (
	tokenID, tokenSecret = "lablab", "0123456789abcdef"
	// JoinToken is a bootstrap token of a cluster from StartForKubeadm.
	JoinToken = tokenID + "." + tokenSecret

	// kubeletConfig suits a container, whose disk and swap are the machine's.
	kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
resolvConf: ""
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: 0%, imagefs.available: 0%}
`
)

// StartForKubeadm is Start for a cluster that real kubelets join, at address.
func StartForKubeadm(ctx context.Context, address netip.Addr, apis ...MachineAPI) (*Cluster, error) {
	c, err := (&Cluster{Address: address, apis: apis}).startFirst(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.publishJoinInfo(ctx); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *Cluster) admitKubelets(apiServer *envtest.APIServer) {
	if c.Address.IsValid() {
		apiServer.Address, apiServer.Port = c.Address.String(), "6443"
		apiServer.Configure().Set("enable-bootstrap-token-auth", "true").Set("authorization-mode", "Node,RBAC")
	}
}

// kubeletFlags returns what the controller manager needs for real kubelets,
// and has the API server trust the certificates that it will give them.
func (c *Cluster) kubeletFlags() ([]string, error) {
	if !c.Address.IsValid() {
		return nil, nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	ca, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "kubelets"}, key)
	if err != nil {
		return nil, err
	}
	// envtest keeps the key of its own client CA. The API server watches this file.
	trustFile, certFile, keyFile := filepath.Join(c.certDir(), "client-cert-auth-ca.crt"),
		filepath.Join(c.certDir(), "kubelets.crt"), filepath.Join(c.certDir(), "kubelets.key")
	trusted, readErr := os.ReadFile(trustFile)
	certPEM, certErr := cert.EncodeCertificates(ca)
	keyPEM, keyErr := keyutil.MarshalPrivateKeyToPEM(key)
	flags := []string{
		"--controllers=certificatesigningrequest-approving-controller,certificatesigningrequest-signing-controller,bootstrap-signer-controller",
		"--cluster-signing-cert-file=" + certFile, "--cluster-signing-key-file=" + keyFile,
		"--node-monitor-grace-period=50s", // the default, since a real kubelet reports every 10 s
	}
	return flags, errors.Join(readErr, certErr, keyErr,
		cert.WriteCert(certFile, certPEM), keyutil.WriteKey(keyFile, keyPEM), cert.WriteCert(trustFile, append(trusted, certPEM...)))
}

// publishJoinInfo creates what 'kubeadm init' leaves for 'kubeadm join'.
func (c *Cluster) publishJoinInfo(ctx context.Context) error {
	// kubeadm looks for a cluster without a name.
	info, err := clientcmd.Write(clientcmdapi.Config{Clusters: map[string]*clientcmdapi.Cluster{
		"": {Server: c.Config.Host, CertificateAuthorityData: c.Config.CAData},
	}})
	if err != nil {
		return err
	}
	system := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name}
	}
	objects := []client.Object{
		&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespacePublic, Name: "cluster-info"},
			Data:       map[string]string{"kubeconfig": string(info)},
		},
		&corev1.ConfigMap{ObjectMeta: system("kubelet-config"), Data: map[string]string{"kubelet": kubeletConfig}},
		&corev1.ConfigMap{ObjectMeta: system("kubeadm-config"), Data: map[string]string{
			"ClusterConfiguration": "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v1.34.3\n",
		}},
		&corev1.Secret{ObjectMeta: system("bootstrap-token-" + tokenID), Type: corev1.SecretTypeBootstrapToken, StringData: map[string]string{
			"token-id": tokenID, "token-secret": tokenSecret, "usage-bootstrap-signing": "true", "usage-bootstrap-authentication": "true",
		}},
		mayGet("lab:cluster-info", "configmaps", "cluster-info"), grant("lab:cluster-info", "system:unauthenticated"),
		mayGet("lab:join-config", "configmaps", "kubeadm-config", "kubelet-config"), grant("lab:join-config", "system:bootstrappers", "system:nodes"),
		mayGet("lab:nodes", "nodes"), grant("lab:nodes", "system:bootstrappers"),
		grant("system:node-bootstrapper", "system:bootstrappers"),
		grant("system:certificates.k8s.io:certificatesigningrequests:nodeclient", "system:bootstrappers"),
	}
	for _, object := range objects {
		if err := c.Client.Create(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

func mayGet(role, resource string, names ...string) *rbacv1.ClusterRole {
	return &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: role}, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{resource}, ResourceNames: names, Verbs: []string{"get"}},
	}}
}

func grant(role string, groups ...string) *rbacv1.ClusterRoleBinding {
	binding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "kubeadm:" + role},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
	}
	for _, group := range groups {
		binding.Subjects = append(binding.Subjects, rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: group})
	}
	return binding
}
