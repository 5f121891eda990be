package cli

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/migrations"
)

// version is set by release builds, with -ldflags -X.
var version string

type build struct {
	Version       string `json:"version"`
	Go            string `json:"go"`
	ArchiveFormat int    `json:"archive_format"`
}

func buildInfo() build {
	b := build{Version: version, Go: runtime.Version(), ArchiveFormat: migrations.Latest}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = cmp.Or(b.Version, info.Main.Version)
	}
	return b
}

func (a *app) versionCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			b := buildInfo()
			if a.json {
				return a.out.JSON(b)
			}
			a.out.Linef("tfblackbox %s, %s, archive format %d", b.Version, b.Go, b.ArchiveFormat)
			return nil
		},
	})
}
