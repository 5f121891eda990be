package workdir

import (
	"context"
	"os"
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/config"
)

// Sources returns the sources that a user has named, each working directory
// followed by its backend. With no names they are the configuration's, or else
// the current directory. passedOver says which backends are left out, and why.
func Sources(ctx context.Context, cfg *config.Config, names []string) (sources []config.Source, passedOver []error, err error) {
	if len(names) == 0 {
		if len(cfg.Sources) > 0 {
			return slices.Clone(cfg.Sources), nil, nil
		}
		names = []string{"."}
	}
	for _, name := range names {
		source, err := cfg.Source(name)
		if err != nil {
			return nil, nil, err
		}
		if sources = append(sources, source); !isDir(name) {
			continue
		}
		sources = append(sources, DataSources(name)...)
		dir, err := Read(name)
		if err == nil && dir.Chosen() {
			if source, err = dir.Source(ctx, cfg); err == nil {
				sources = append(sources, source)
			}
		}
		if err != nil {
			passedOver = append(passedOver, err)
		}
	}
	return sources, passedOver, nil
}

// DataSources returns the DataSource of path, if it is a directory that has one.
func DataSources(path string) []config.Source {
	if os.Getenv("TF_DATA_DIR") == "" || !isDir(path) {
		return nil
	}
	if dir, err := Read(path); err == nil {
		if source, apart := dir.DataSource(); apart {
			return []config.Source{source}
		}
	}
	return nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
