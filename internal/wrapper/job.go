package wrapper

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/capture"
	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfplan"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

const maxLabel = 512

var commitID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[0-9a-f]{7,64}$`) }) // too slow for every start

// describe returns the job that the command is part of.
func describe(ctx context.Context, c command, keys *tfstate.Keyring) *snapshot.Job {
	env := os.Getenv
	// A job can check out another commit than the one that it was started for.
	commit := git(ctx, c.dir(), "rev-parse", "--verify", "HEAD")
	var actor, link string
	switch {
	case env("ATLANTIS_TERRAFORM_VERSION") != "":
		// Its HEAD can be a merge that exists nowhere else.
		commit, actor, link = cmp.Or(env("HEAD_COMMIT"), commit), env("USER_NAME"), env("PULL_URL")
	case env("GITHUB_ACTIONS") == "true":
		commit, actor = cmp.Or(commit, env("GITHUB_SHA")), cmp.Or(env("GITHUB_TRIGGERING_ACTOR"), env("GITHUB_ACTOR"))
		link = env("GITHUB_SERVER_URL") + "/" + env("GITHUB_REPOSITORY") + "/actions/runs/" + env("GITHUB_RUN_ID")
		if attempt := env("GITHUB_RUN_ATTEMPT"); attempt != "" && attempt != "1" {
			link += "/attempts/" + attempt
		}
	case env("GITLAB_CI") == "true":
		commit, actor, link = cmp.Or(commit, env("CI_COMMIT_SHA")), env("GITLAB_USER_LOGIN"), env("CI_JOB_URL")
	case commit != "":
		actor = git(ctx, c.dir(), "config", "user.email")
	}
	return &snapshot.Job{
		Command: c.String(), Destroy: c.destroys() || onlyDeletes(c.planFile(), keys),
		Commit: commitID().FindString(commit), Actor: label(actor), URL: label(webPage(link)),
	}
}

// git returns "" if there is no answer. It is for commands that read no object
// and no work tree, as those run no filter, hook or helper of the repository's.
func git(ctx context.Context, dir string, args ...string) string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, "git", args...) //nolint:gosec // The arguments are constants.
	cmd.Dir, cmd.Env, cmd.WaitDelay = dir, environment(), time.Second
	out, _ := cmd.Output()
	return strings.TrimSpace(string(out))
}

// webPage returns link without the parts that can hold credentials, or "".
func webPage(link string) string {
	u, err := url.Parse(link)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return ""
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

func label(text string) string {
	if len(text) > maxLabel {
		return ""
	}
	return new(secret.Mask).Redact(text)
}

// onlyDeletes reports whether path is a saved plan that destroys and does no more.
func onlyDeletes(path string, keys *tfstate.Keyring) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() { // A pipe is the command's to read.
		return false
	}
	data, err := capture.ReadFile(path, nil, tfplan.MaxSize)
	if err != nil {
		return false
	}
	plan, err := tfplan.Read(data, keys)
	return err == nil && len(plan.Changes) > 0 && !slices.ContainsFunc(plan.Changes, func(c tfplan.Change) bool { return c.Action != tfplan.Delete })
}
