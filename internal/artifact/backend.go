package artifact

import (
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/backend/s3"
	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfconfig"
)

// Backend is a backend's settings, as far as they are safe to keep.
type Backend struct {
	Type string `json:"type"`
	Line int    `json:"line,omitempty"`
	// Target names the state of the default workspace. It is empty if the
	// settings are partial.
	Target string `json:"target,omitempty"`
	Store  string `json:"store,omitempty"` // of an S3 endpoint that the settings name

	Lockfile bool   `json:"lockfile,omitempty"`
	Table    string `json:"table,omitempty"`
	// Settings holds those that say where the state is, and a fingerprint of each other.
	Settings map[string]string `json:"settings,omitempty"`
}

var plainSettings = []string{
	"bucket", "key", "region", "path", "prefix", "workspace_key_prefix", "workspace_dir", "dynamodb_table", "use_lockfile",
	"encrypt", "profile", "container_name", "storage_account_name", "schema_name", "organization",
}

// Plain reports whether Settings holds a setting's own value.
func Plain(setting string) bool { return slices.Contains(plainSettings, setting) }

// PulledName returns the name under which `run` records the state of a backend
// that is not read directly.
func PulledName(b tfconfig.Backend, workdir string) string {
	parts := []string{b.Type + ":/"}
	for _, name := range []string{"organization", "workspaces.name", "storage_account_name", "container_name", "bucket", "prefix", "key", "path", "secret_suffix"} {
		if value := b.Settings.Get(name).Str; value != "" {
			parts = append(parts, value)
		}
	}
	if u, err := url.Parse(b.Settings.Get("address").Str); b.Type == "http" && err == nil && u.Host != "" {
		return "http://" + u.Host + new(secret.Mask).Redact(u.Path)
	}
	if u, err := url.Parse(b.Settings.Get("conn_str").Str); b.Type == "pg" && err == nil && u.Host != "" {
		return "pg://" + path.Join(u.Host, u.Path, b.Settings.Get("schema_name").Str)
	}
	if len(parts) == 1 { // Its address is in the environment, or is a secret.
		return b.Type + "://" + strings.TrimPrefix(Unit(workdir), "/")
	}
	return strings.Join(parts, "/")
}

func newBackend(b tfconfig.Backend, workdir string, fingerprint func(string) string) *Backend {
	facts := &Backend{Type: b.Type, Settings: map[string]string{}}
	switch s := b.S3(); b.Type {
	case "local":
		if facts.Target = b.LocalPath(tfconfig.DefaultWorkspace); !filepath.IsAbs(facts.Target) {
			facts.Target = filepath.Join(workdir, facts.Target)
		}
	case "s3":
		if facts.Lockfile, facts.Table = s.UseLockfile, s.DynamoDBTable; s.Bucket != "" && s.Key != "" {
			facts.Target = s3.Scheme + s.Bucket + "/" + s.Key
		}
		if endpoint, err := s3.ParseEndpoint(s.Endpoint); err == nil {
			facts.Store = s3.StoreOf(endpoint)
		}
	default:
		facts.Target = PulledName(b, workdir)
	}
	facts.flatten("", b.Settings, fingerprint)
	return facts
}

func (b *Backend) flatten(prefix string, settings gjson.Result, fingerprint func(string) string) {
	for name, value := range settings.ForEach {
		switch path := prefix + name.Str; {
		case value.IsObject() && len(path) < maxSettingPath:
			b.flatten(path+".", value, fingerprint)
		case value.Type == gjson.Null, value.IsArray():
		case Plain(path) && len(secret.InText(value.String())) == 0:
			b.Settings[path] = value.String()
		default:
			b.Settings[path] = fingerprint(value.String())
		}
	}
}

// Leads reports whether a recorded location may be the Target. home is the
// store of the file that the settings come from.
func (b *Backend) Leads(to backend.Location, home string) bool {
	if b.Type == "local" {
		return to == backend.Location{Store: home, Name: b.Target}
	}
	// Where the settings name no endpoint, the environment may have.
	return to.Name == b.Target && (b.Store == "" || b.Store == to.Store)
}

// maxSettingPath bounds what each setting repeats of the names above it.
const maxSettingPath = 128
