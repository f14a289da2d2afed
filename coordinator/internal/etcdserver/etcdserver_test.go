package etcdserver

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

func TestOnlyEarlierBootsLoseTheirData(t *testing.T) {
	dir := t.TempDir()
	current, err := folderForThisBoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	kept := map[string]bool{
		filepath.Base(current) + "/witness":  true,
		"etcd/member/snap/db":                true,
		folderPrefix + "torn/member/snap/db": false,
	}
	files := fstest.MapFS{}
	for path := range kept {
		files[path] = &fstest.MapFile{Data: []byte("no database")}
	}
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	s, err := Start(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	for path, want := range kept {
		if _, err := os.Stat(filepath.Join(dir, path)); (err == nil) != want {
			t.Errorf("%s: want kept = %t, but Stat says %v", path, want, err)
		}
	}
}
