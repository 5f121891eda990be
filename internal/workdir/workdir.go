// Package workdir finds the state that Terraform would use in a working
// directory.
//
// It is for directories that the user named or stands in, never for those found
// in a watched tree. Even so it takes no credential from the directory, and
// leads only to endpoints that the user has named elsewhere, unless it is InUse.
package workdir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/tfblackbox/tfblackbox/internal/artifact"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/backend/local"
	"github.com/tfblackbox/tfblackbox/internal/backend/s3"
	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/internal/tfconfig"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

const maxFileSize = 16 << 20

// ErrOtherBackend means that the state is neither local nor in S3.
var ErrOtherBackend = errors.New("that backend is not read directly; record it with `tfblackbox run`, or `terraform state pull | tfblackbox snapshot --as NAME -`")

// Dir is a working directory.
type Dir struct {
	Path      string
	Data      string // .terraform, or TF_DATA_DIR
	Workspace string
	Backend   tfconfig.Backend

	// InUse says that Terraform is about to contact the backend, which vouches
	// for its endpoints.
	InUse bool
}

// Read returns the working directory at path. One that was never initialised
// has the local backend, as it does for Terraform.
func Read(path string) (*Dir, error) {
	path, err := local.Resolve(path)
	if err != nil {
		return nil, err
	}
	d := &Dir{Path: path}
	d.Data = d.resolve(dataDir())
	selected, err := readOptional(filepath.Join(d.Data, "environment"))
	if err != nil {
		return nil, err
	}
	d.Workspace = cmp.Or(os.Getenv("TF_WORKSPACE"), strings.TrimSpace(string(tfstate.UTF8(selected))), tfconfig.DefaultWorkspace)

	cachePath := filepath.Join(d.Data, "terraform.tfstate")
	cache, err := readOptional(cachePath)
	if err != nil {
		return nil, err
	}
	if d.Backend, err = tfconfig.ParseCache(cache); err != nil {
		return nil, fmt.Errorf("read %s: %w", cachePath, err)
	}
	return d, nil
}

func dataDir() string { return cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform") }

// DataSource returns a source for the backend cache, if TF_DATA_DIR has put that
// where the directory's own would not know it.
func (d *Dir) DataSource() (config.Source, bool) {
	_, err := os.Stat(d.Data)
	return config.Source{Name: d.Data, Workdir: d.Path, Exclude: []string{"providers", "modules/*/*"}}, err == nil && !strings.HasPrefix(d.Data, d.Path+"/")
}

func (d *Dir) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(d.Path, path)
}

func readOptional(path string) ([]byte, error) {
	// Without O_NONBLOCK, a FIFO would hang us.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxFileSize))
}

// State returns the name of the directory's state.
func (d *Dir) State() (string, error) {
	switch d.Backend.Type {
	case "local":
		return local.Resolve(d.resolve(d.Backend.LocalPath(d.Workspace)))
	case "s3":
		settings := d.Backend.S3()
		return s3.Scheme + settings.Bucket + "/" + settings.KeyFor(d.Workspace), nil
	default:
		return "", fmt.Errorf("%s uses the %q backend: %w", d.Path, d.Backend.Type, ErrOtherBackend)
	}
}

// PulledName returns the name of the directory's state if State has none for it.
func (d *Dir) PulledName() string {
	name := artifact.PulledName(d.Backend.WithEnvironment(os.Getenv), d.Path)
	if d.Workspace == tfconfig.DefaultWorkspace || d.Workspace == d.Backend.Settings.Get("workspaces.name").Str {
		return name
	}
	return name + "/" + d.Workspace
}

// Holds reports whether location is the directory's state. If the directory
// names no endpoint, the environment chose one, and any store may be it.
func (d *Dir) Holds(location backend.Location) bool {
	name, err := d.State()
	if errors.Is(err, ErrOtherBackend) {
		return location == backend.Location{Name: d.PulledName()}
	}
	return err == nil && name == location.Name && (d.Uses(location, false) || d.Backend.Type == "local" && location.Store == "")
}

// Uses reports whether location is the S3 state of any of the directory's
// workspaces. With anyStore, only its name counts.
func (d *Dir) Uses(location backend.Location, anyStore bool) bool {
	settings := d.Backend.S3()
	bucket, key := s3.Split(location.Name)
	workspace, _, _ := strings.Cut(strings.TrimPrefix(key, settings.WorkspacePrefix+"/"), "/")
	if d.Backend.Type != "s3" || bucket != settings.Bucket || key != settings.Key && key != settings.KeyFor(workspace) {
		return false
	}
	endpoint, err := s3.ParseEndpoint(settings.Endpoint)
	return anyStore || err != nil || s3.StoreOf(endpoint) == location.Store
}

// Source returns a source for the directory's state. In S3, that covers all of
// its workspaces.
func (d *Dir) Source(ctx context.Context, cfg *config.Config) (config.Source, error) {
	name, err := d.State()
	if err != nil {
		return config.Source{}, err
	}
	if d.Backend.Type == "local" {
		return cfg.Source(name)
	}
	settings := d.Backend.S3()
	if settings.Bucket == "" {
		return config.Source{}, fmt.Errorf("the backend of %s names no bucket; run `terraform init` there", d.Path)
	}
	source, err := cfg.Source(s3.Scheme + settings.Bucket + "/" + settings.Key)
	if err != nil {
		return source, err
	}
	o := &source.S3
	o.Region, o.Profile = cmp.Or(o.Region, settings.Region), cmp.Or(o.Profile, settings.Profile)
	o.RoleARN, o.ExternalID = cmp.Or(o.RoleARN, settings.RoleARN), cmp.Or(o.ExternalID, settings.ExternalID)
	o.WorkspacePrefix = settings.WorkspacePrefix
	o.Storage = s3.Storage{Encrypt: settings.Encrypt, KMSKeyID: settings.KMSKeyID, ACL: settings.ACL}
	o.Locking = s3.Locking{Lockfile: settings.UseLockfile, Table: settings.DynamoDBTable, Endpoint: o.Locking.Endpoint}
	if settings.Endpoint != "" {
		o.Endpoint, err = d.vouched(ctx, cfg, settings.Endpoint, "AWS_ENDPOINT_URL_S3")
	}
	if settings.DynamoDBTable != "" && settings.DynamoDBEndpoint != "" {
		o.Locking.Endpoint, o.Locking.Unreachable = d.vouched(ctx, cfg, settings.DynamoDBEndpoint, "AWS_ENDPOINT_URL_DYNAMODB")
	}
	return source, err
}

// vouched returns the user's own spelling of an endpoint that the directory names.
func (d *Dir) vouched(ctx context.Context, cfg *config.Config, endpoint, variable string) (string, error) {
	wanted, err := s3.ParseEndpoint(endpoint)
	if err != nil {
		return "", fmt.Errorf("the backend of %s: %w", d.Path, err)
	}
	if s3.StoreOf(wanted) == "" { // AWS's own, which the region leads to
		return "", nil
	}
	if d.InUse {
		return endpoint, nil
	}
	named := s3.EnvironmentEndpoints(ctx)
	for _, source := range cfg.Sources {
		named = append(named, source.S3.Endpoint, source.S3.Locking.Endpoint)
	}
	for _, own := range named {
		if u, err := s3.ParseEndpoint(own); err == nil && s3.StoreOf(u) == s3.StoreOf(wanted) {
			return own, nil
		}
	}
	return "", fmt.Errorf("the backend of %s is at %s://%s, which is not contacted on that directory's word alone; if it is yours, set %s to it",
		d.Path, wanted.Scheme, wanted.Host, variable)
}

// Chosen reports whether a backend or a workspace has been chosen there.
// Otherwise it may not be a working directory at all.
func (d *Dir) Chosen() bool {
	return d.Backend.Settings.Exists() || d.Workspace != tfconfig.DefaultWorkspace
}
