package audit

import (
	"fmt"
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/suggest"
)

// Rule names a kind of finding.
type Rule string

// The rules on a state's history.
const (
	LineageChanged     Rule = "lineage-changed"
	StateEmptied       Rule = "state-emptied"
	StateDeleted       Rule = "state-deleted"
	StateCorrupt       Rule = "state-corrupt"
	ErroredState       Rule = "errored-state"
	SerialRegressed    Rule = "serial-regressed"
	SerialForked       Rule = "serial-forked"
	ResourcesLost      Rule = "resources-lost"
	EncryptionRemoved  Rule = "encryption-removed"
	ObjectManagedTwice Rule = "object-managed-twice"
)

// The rules on migrations.
const (
	StateMigrated       Rule = "state-migrated"
	MigrationIncomplete Rule = "migration-incomplete"
	StateAbandoned      Rule = "state-abandoned"
	SplitBrain          Rule = "split-brain"
)

// The rules on locks.
const (
	LockStale        Rule = "lock-stale"
	LockMalformed    Rule = "lock-malformed"
	LockBroken       Rule = "lock-broken"
	DigestMismatch   Rule = "digest-mismatch"
	WriteWithoutLock Rule = "write-without-lock"
)

// The rules on backends and coverage.
const (
	LockingDisabled   Rule = "locking-disabled"
	LockingDeprecated Rule = "locking-deprecated"
	BackendOverridden Rule = "backend-overridden"
	StateKeyShared    Rule = "state-key-shared"
	BucketUnversioned Rule = "bucket-unversioned"
	SourceUnreachable Rule = "source-unreachable"
	CaptureGap        Rule = "capture-gap"
	StateNotRecorded  Rule = "state-not-recorded"
	NotScanned        Rule = "not-scanned"
)

// The rules on secrets.
const (
	CredentialInBackendCache Rule = "credential-in-backend-cache" //nolint:gosec // A rule's name.
	CredentialInPlan         Rule = "credential-in-plan"          //nolint:gosec // A rule's name.
	CommittedToGit           Rule = "committed-to-git"
	CredentialInConfig       Rule = "credential-in-config"        //nolint:gosec // A rule's name.
	CredentialInModuleSource Rule = "credential-in-module-source" //nolint:gosec // A rule's name.
	SecretInPlan             Rule = "secret-in-plan"
	SecretUnmarked           Rule = "secret-unmarked"
	SecretInState            Rule = "secret-in-state"
	ReadableByOthers         Rule = "readable-by-others"
)

// Topic groups rules for a reader.
type Topic string

// The topics.
const (
	OnHistory    Topic = "history"
	OnMigrations Topic = "migrations"
	OnLocks      Topic = "locks"
	OnBackends   Topic = "backends"
	OnCoverage   Topic = "coverage"
	OnSecrets    Topic = "secrets"
)

// Description says what a rule is about.
type Description struct {
	Rule     Rule
	Topic    Topic
	Severity Severity // in the ordinary case
	Summary  string

	// A passing rule is about how things stand. Its finding is resolved once that
	// changes. Any other rests on the history, and is withdrawn if versions that
	// arrive late show that it was never true.
	passing bool
}

// Rules describes every rule of an audit. Those of Check are apart.
var Rules = []Description{
	{LineageChanged, OnHistory, Critical, "A state was replaced by another", false},
	{StateEmptied, OnHistory, Critical, "A state that held resources was cut to zero bytes", false},
	{StateDeleted, OnHistory, Critical, "A state that held resources was deleted", false},
	{StateCorrupt, OnHistory, Critical, "A state can no longer be read", false},
	{ErroredState, OnHistory, Critical, "Terraform could not save a state to its backend", false},
	{SerialRegressed, OnHistory, High, "An older version was written over a newer one", false},
	{SerialForked, OnHistory, High, "Two runs wrote different resources under one serial", false},
	{ResourcesLost, OnHistory, High, "Most of a state's resources went in one run", false},
	{EncryptionRemoved, OnHistory, High, "An encrypted state went back to clear text", false},
	{ObjectManagedTwice, OnHistory, Medium, "One object is managed at two addresses", true},
	{StateMigrated, OnMigrations, Info, "A state moved to another location", false},
	{MigrationIncomplete, OnMigrations, High, "Resources are missing where a state moved to", false},
	{StateAbandoned, OnMigrations, High, "A directory changed backends and left its state behind", true},
	{SplitBrain, OnMigrations, High, "Both copies of a migrated state are being written", true},
	{LockStale, OnLocks, High, "A lock has outlived its holder", true},
	{LockMalformed, OnLocks, High, "A lock cannot be read, or removed by force-unlock", true},
	{LockBroken, OnLocks, High, "A run that had lost its lock wrote the state", false},
	{DigestMismatch, OnLocks, High, "DynamoDB's digest does not match the state", true},
	{WriteWithoutLock, OnLocks, Medium, "A state that is normally locked was written without a lock", false},
	{LockingDisabled, OnBackends, High, "An S3 backend takes no lock", true},
	{LockingDeprecated, OnBackends, Low, "An S3 backend locks only with DynamoDB", true},
	{BackendOverridden, OnBackends, Medium, "The backend in force is not the one that is written down", true},
	{StateKeyShared, OnBackends, High, "Two directories use one state", true},
	{BucketUnversioned, OnBackends, Medium, "A bucket keeps no old versions", true},
	{SourceUnreachable, OnCoverage, High, "A source cannot be read", true},
	{CaptureGap, OnCoverage, Medium, "Some versions were not recorded", true},
	{StateNotRecorded, OnCoverage, Medium, "A directory uses a backend that no source covers", true},
	{NotScanned, OnCoverage, Info, "A file could not be searched for secrets", true},
	{CredentialInBackendCache, OnSecrets, Critical, "A backend credential is stored in .terraform", false},
	{CredentialInPlan, OnSecrets, Critical, "A backend credential is stored in a saved plan", false},
	{CommittedToGit, OnSecrets, Critical, "Git tracks a state, a plan or a file with backend credentials", false},
	{CredentialInConfig, OnSecrets, High, "A credential is written in configuration", false},
	{CredentialInModuleSource, OnSecrets, High, "A credential is part of a module's address", false},
	{SecretInPlan, OnSecrets, Medium, "A saved plan holds a secret", false},
	{SecretUnmarked, OnSecrets, Medium, "A secret stands where Terraform will print it", false},
	{SecretInState, OnSecrets, Low, "A state holds secrets", true},
	{ReadableByOthers, OnSecrets, Low, "Other users of the machine can read a file with secrets", true},
}

// Describe returns the rule's description, and whether it has one.
func (r Rule) Describe() (Description, bool) {
	if i := slices.IndexFunc(Rules, func(d Description) bool { return d.Rule == r }); i >= 0 {
		return Rules[i], true
	}
	return Description{Rule: r}, false
}

// Topic returns the rule's, or "" if it has no description.
func (r Rule) Topic() Topic {
	d, _ := r.Describe()
	return d.Topic
}

// Incident reports whether the rule is about something that befell a state, and
// not about how things are set up, or what they hold.
func (r Rule) Incident() bool {
	return slices.Contains([]Topic{OnHistory, OnMigrations, OnLocks}, r.Topic())
}

// Check returns an error for a name that a person has mistyped.
func (r Rule) Check() error {
	if _, known := r.Describe(); known {
		return nil
	}
	rules := make([]Rule, len(Rules))
	for i, d := range Rules {
		rules[i] = d.Rule
	}
	return fmt.Errorf("there is no rule %q%s", r, suggest.Nearest(string(r), rules))
}

func (r Rule) String() string { return string(r) }
