// Package config reads tfblackbox.hcl. docs/configuration.md describes it.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Defaults.
const (
	DefaultMaxStateSize  = 2 << 30
	DefaultPollInterval  = 30 * time.Second
	DefaultSweepInterval = 6 * time.Hour
)

const fileName = "tfblackbox.hcl"

// Where the system's service keeps its files. Tests move them.
var (
	systemDir     = "/etc/tfblackbox"
	systemArchive = "/var/lib/tfblackbox"
)

// Config is the configuration, with defaults filled in and paths made absolute.
type Config struct {
	Path string // empty if there is no file

	Archive        string
	ArchiveChosen  bool // by the file, or by there being a service
	KeyFile        string
	PassphraseFile string
	MaxStateSize   int64
	MinFreeSpace   uint64
	StaleLock      time.Duration // zero for the default
	Sources        []Source
	Ignores        []Ignore
	Webhooks       []Webhook
	Listen         string // for /healthz and /metrics; empty for nowhere
	Mirror         Mirror
	Retention      Retention

	serviceKey string
}

// Load reads the named file, or else the user's, or else the system's. It never
// looks in the current directory: untrusted jobs write there.
func Load(path string) (*Config, error) {
	candidates := []string{path}
	if path == "" {
		candidates = []string{filepath.Join(systemDir, fileName)}
		if dir := userDir("XDG_CONFIG_HOME", ".config"); dir != "" {
			candidates = append([]string{filepath.Join(dir, fileName)}, candidates...)
		}
	}
	c := &Config{}
	for _, candidate := range candidates {
		text, err := os.ReadFile(candidate)
		if path == "" && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("read the configuration: %w; --config or TFBLACKBOX_CONFIG names another", err)
		}
		if c, err = parse(candidate, text); err != nil {
			return nil, err
		}
		break
	}
	if c.Path == filepath.Join(systemDir, fileName) {
		c.followService()
	}
	c.ArchiveChosen = c.Archive != ""
	c.Archive = cmp.Or(c.Archive, userDir("XDG_STATE_HOME", ".local/state"))
	c.MaxStateSize = cmp.Or(c.MaxStateSize, DefaultMaxStateSize)
	c.Mirror.readEnvironment()
	return c, nil
}

// followService makes the service's archive and key the defaults for those who
// may enter its directory: the service, and root.
func (c *Config) followService() {
	archive, key := cmp.Or(c.Archive, systemArchive), filepath.Join(systemDir, "key")
	if !exists(archive + "/.") {
		return
	}
	if c.Archive = archive; exists(key) {
		c.serviceKey = key
	}
}

// KeyFor returns the key file of the archive in dir, or "" for the one within it.
func (c *Config) KeyFor(dir string) string {
	if c.KeyFile == "" && filepath.Clean(dir) == filepath.Clean(c.Archive) {
		return c.serviceKey
	}
	return c.KeyFile
}

func exists(path string) bool {
	_, err := os.Stat(path) //nolint:gosec // The configuration names it.
	return err == nil
}

// userDir returns our directory under an XDG base, or "" for a user with no home.
func userDir(variable, belowHome string) string {
	base := os.Getenv(variable)
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		base = filepath.Join(home, belowHome)
	}
	return filepath.Join(base, "tfblackbox")
}
