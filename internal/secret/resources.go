package secret

// resourceRule lists the attributes of a resource type that are secret though
// their names do not say so. Terraform before 1.10 leaves them unmarked.
type resourceRule struct {
	attributes []string
	kind       string
	strength   strength
	// onlyType, if set, is the value of the "type" attribute without which the
	// attributes are masked but not reported.
	onlyType string
}

func (r *resourceRule) clue(attributes tree) clue {
	if r.onlyType != "" && attributes.member("type").scalar() != r.onlyType {
		return clue{r.kind, faint}
	}
	return clue{r.kind, r.strength}
}

var (
	randomPassword   = resourceRule{attributes: []string{"result"}, kind: KindPassword, strength: strong}
	randomBytes      = resourceRule{attributes: []string{"base64", "hex"}, kind: KindKey, strength: strong}
	secretValue      = resourceRule{attributes: []string{"value"}, kind: KindSecret, strength: strong}
	parameter        = resourceRule{attributes: []string{"value"}, kind: KindSecret, strength: strong, onlyType: "SecureString"}
	variable         = resourceRule{attributes: []string{"value", "values"}, kind: KindSecret, strength: faint}
	issuedKey        = resourceRule{attributes: []string{"key", "key_string", "secret"}, kind: KindKey, strength: strong}
	kubernetesSecret = resourceRule{attributes: []string{"data", "binary_data", "stringData"}, kind: KindSecret, strength: fair}
	sensitiveContent = resourceRule{
		attributes: []string{"content", "content_base64", "raw", "sensitive_config_vars", "kube_config_raw", "kube_admin_config_raw"},
		kind:       KindSecret, strength: fair,
	}
	storedSecret = resourceRule{
		attributes: []string{
			"secret_string", "secret_binary", "secret_data", "secret_text", "data", "data_json",
			"plaintext", "plaintext_value", "text_value", "string_value",
		},
		kind: KindSecret, strength: strong,
	}
)

// resourceRules returns the rule for a resource type, or nil.
func resourceRules(resourceType string) *resourceRule {
	switch resourceType {
	case "random_password":
		return &randomPassword
	case "random_bytes":
		return &randomBytes
	case "aws_ssm_parameter":
		return &parameter
	case "azurerm_key_vault_secret", "azuread_application_password", "azuread_service_principal_password",
		"aws_api_gateway_api_key", "aws_api_gateway_usage_plan_key", "cloudflare_api_token", "cloudflare_account_token",
		"doppler_secret", "circleci_environment_variable":
		return &secretValue
	case "tfe_variable", "gitlab_project_variable", "gitlab_group_variable", "gitlab_instance_variable",
		"vercel_project_environment_variable", "spacelift_environment_variable", "aws_ssm_parameters_by_path":
		return &variable
	case "aws_iam_access_key", "aws_appsync_api_key", "google_apikeys_key", "google_storage_hmac_key", "datadog_api_key",
		"datadog_application_key", "grafana_api_key", "grafana_service_account_token", "tailscale_tailnet_key", "newrelic_api_access_key":
		return &issuedKey
	case "kubernetes_secret", "kubernetes_secret_v1", "kubernetes_secret_v1_data":
		return &kubernetesSecret
	case "local_sensitive_file", "sops_file", "sops_external", "heroku_app", "azurerm_kubernetes_cluster":
		return &sensitiveContent
	case "aws_secretsmanager_secret_version", "aws_kms_secrets", "aws_kms_ciphertext",
		"google_secret_manager_secret_version", "google_secret_manager_secret_version_access",
		"google_secret_manager_regional_secret_version", "google_kms_secret", "google_kms_secret_ciphertext",
		"vault_generic_secret", "vault_generic_endpoint", "vault_kv_secret", "vault_kv_secret_v2", "vault_transit_decrypt",
		"github_actions_secret", "github_actions_organization_secret", "github_actions_environment_secret",
		"github_dependabot_secret", "github_codespaces_secret", "cloudflare_worker_secret", "cloudflare_workers_secret",
		"docker_secret", "databricks_secret":
		return &storedSecret
	}
	return nil
}
