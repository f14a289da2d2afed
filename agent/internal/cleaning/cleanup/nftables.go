package cleanup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/google/nftables"
	"golang.org/x/sys/unix"
)

var clusterTables = []string{"kube-proxy", "calico", "flannel-ipv4", "flannel-ipv6", "cni_hostport", "cni_plugins_masquerade"}

// listNFTables returns the tables by family and name, such as "2 kube-proxy".
func listNFTables() (map[string]*nftables.Table, error) {
	tables, err := new(nftables.Conn).ListTables()
	if errors.Is(err, unix.EPROTONOSUPPORT) || errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EINVAL) {
		return nil, nil // the kernel has no nftables
	} else if err != nil {
		return nil, fmt.Errorf("list nftables tables: %w", err)
	}
	byKey := map[string]*nftables.Table{}
	for _, table := range tables {
		byKey[fmt.Sprint(table.Family, " ", table.Name)] = table
	}
	return byKey, nil
}

func surveyNFTables(_ context.Context, b *Baseline) error {
	tables, err := listNFTables()
	b.NFTables = slices.Sorted(maps.Keys(tables))
	return err
}

// NFTables removes the new tables that kube-proxy and CNI plugins own.
func (h Host) NFTables() Task {
	return h.onMachine(func(context.Context) (changes []change, _ error) {
		tables, err := listNFTables()
		for _, key := range slices.Sorted(maps.Keys(tables)) {
			if table := tables[key]; slices.Contains(clusterTables, table.Name) && !slices.Contains(h.before.NFTables, key) {
				changes = append(changes, change{"remove nftables table " + table.Name, func(context.Context) error {
					var conn nftables.Conn
					conn.DelTable(table)
					return conn.Flush()
				}})
			}
		}
		return changes, err
	})
}
