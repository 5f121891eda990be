// Package tfconfig reads Terraform's configuration, and the files that
// `terraform init` derives from it.
package tfconfig

import (
	"cmp"
	"encoding/json"
	"errors"
	"path"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// DefaultWorkspace is the workspace that always exists.
const DefaultWorkspace = "default"

// DefaultWorkspacePrefix is where an s3 backend keeps the other workspaces.
const DefaultWorkspacePrefix = "env:"

// Backend is a backend's type and settings.
type Backend struct {
	Type     string
	Settings gjson.Result // an object; it may hold credentials
}

// Local is the backend of a configuration that names none.
var Local = Backend{Type: "local"}

// ParseCache reads .terraform/terraform.tfstate, which holds the settings that
// are really in force.
func ParseCache(data []byte) (Backend, error) {
	data = tfstate.UTF8(data)
	if s := tfstate.Parse(data, nil).Summary(); s.Format == tfstate.Corrupt {
		return Backend{}, errors.New(s.Defect)
	}
	backend := gjson.GetBytes(data, "backend")
	return Backend{Type: cmp.Or(backend.Get("type").Str, Local.Type), Settings: backend.Get("config")}, nil
}

// setting returns the first of the named settings that is set.
func (b Backend) setting(names ...string) string {
	for _, name := range names {
		if value := b.Settings.Get(name).String(); value != "" {
			return value
		}
	}
	return ""
}

// placingVariables are those that say where a state is, by backend and setting.
var placingVariables = map[string]map[string]string{
	"http":  {"address": "TF_HTTP_ADDRESS"},
	"pg":    {"conn_str": "PG_CONN_STR", "schema_name": "PG_SCHEMA_NAME"},
	"cloud": {"organization": "TF_CLOUD_ORGANIZATION"},
}

// WithEnvironment fills in the settings that say where the state is and that
// were left to variables, which the cache does not hold.
func (b Backend) WithEnvironment(getenv func(string) string) Backend {
	settings, _ := b.Settings.Value().(map[string]any)
	for name, variable := range placingVariables[b.Type] {
		if settings != nil && b.setting(name) == "" {
			settings[name] = getenv(variable)
		}
	}
	text, _ := json.Marshal(settings) // It came from JSON.
	return Backend{Type: b.Type, Settings: gjson.ParseBytes(text)}
}

// LocalPath returns where a local backend keeps a workspace's state. It may be
// relative to the working directory.
func (b Backend) LocalPath(workspace string) string {
	if workspace == DefaultWorkspace {
		return cmp.Or(b.setting("path"), "terraform.tfstate")
	}
	return path.Join(cmp.Or(b.setting("workspace_dir"), "terraform.tfstate.d"), workspace, "terraform.tfstate")
}

// S3 holds the settings of an s3 backend, credentials aside.
type S3 struct {
	Bucket, Key, WorkspacePrefix string
	Endpoint, Region, Profile    string
	RoleARN, ExternalID          string

	UseLockfile      bool
	DynamoDBTable    string
	DynamoDBEndpoint string

	Encrypt  bool
	KMSKeyID string
	ACL      string
}

// S3 reads the settings under their present names and their earlier ones.
func (b Backend) S3() S3 {
	return S3{
		Bucket: b.setting("bucket"), Key: b.setting("key"), WorkspacePrefix: cmp.Or(b.setting("workspace_key_prefix"), DefaultWorkspacePrefix),
		Endpoint: endpointURL(b.setting("endpoints.s3", "endpoint")), Region: b.setting("region"), Profile: b.setting("profile"),
		RoleARN: b.setting("assume_role.role_arn", "role_arn"), ExternalID: b.setting("assume_role.external_id", "external_id"),
		UseLockfile: b.Settings.Get("use_lockfile").Bool(), DynamoDBTable: b.setting("dynamodb_table", "lock_table"),
		DynamoDBEndpoint: endpointURL(b.setting("endpoints.dynamodb", "dynamodb_endpoint")),
		Encrypt:          b.Settings.Get("encrypt").Bool(), KMSKeyID: b.setting("kms_key_id"), ACL: b.setting("acl"),
	}
}

// KeyFor returns the key of a workspace's state.
func (s S3) KeyFor(workspace string) string {
	if workspace == DefaultWorkspace {
		return s.Key
	}
	return path.Join(s.WorkspacePrefix, workspace, s.Key)
}

// endpointURL adds the scheme that older releases let people leave out.
func endpointURL(endpoint string) string {
	if endpoint == "" || strings.Contains(endpoint, "://") {
		return endpoint
	}
	return "https://" + endpoint
}
