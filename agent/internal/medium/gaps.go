package medium

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
)

// gaps are the files of an ISO that are written into it afterwards, by their paths.
// go-diskfs takes files only from a folder, which a killed build would leave behind.
type gaps map[string]*io.SectionReader

// reserve puts as many zeros in the folder.
func (g gaps) reserve(folder string) error {
	for name, content := range g {
		if err := create(folder+name, func(f *os.File) error { return f.Truncate(content.Size()) }); err != nil {
			return err
		}
	}
	return nil
}

func (g gaps) fill(isoFile string) (err error) {
	f, err := os.OpenFile(isoFile, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, f.Close()) }()
	iso, err := iso9660.Read(file.New(f, true), 0, 0, blockBytes)
	if err != nil {
		return err
	}
	for name, content := range g {
		opened, err := iso.OpenFile(name, os.O_RDONLY)
		gap, found := opened.(*iso9660.File)
		if !found {
			return fmt.Errorf("find %s in the medium: %w", name, err)
		}
		if _, err := io.Copy(io.NewOffsetWriter(f, int64(gap.Location())*blockBytes), content); err != nil {
			return err
		}
	}
	return nil
}
