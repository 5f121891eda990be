package leak_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/leak"
)

func tempDir(t *testing.T) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	return dir
}

func write(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o750))
	check(t, os.WriteFile(path, []byte(text), 0o600))
}

func git(t *testing.T, dir string, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not on PATH")
	}
	cmd := exec.CommandContext(t.Context(), "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...) //nolint:gosec // The test's own arguments.
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("git %s: %v\n%s", args, err, output)
	}
}

// newRepo makes one at dir that has committed infra/tracked.
func newRepo(t *testing.T, dir string, initFlags ...string) string {
	t.Helper()
	write(t, dir+"/infra/tracked", "")
	write(t, dir+"/infra/track", "")
	git(t, dir, append([]string{"init"}, initFlags...)...)
	git(t, dir, "add", ".")
	git(t, dir, "commit", "-m", "first")
	return dir
}

func expectTracking(t *testing.T, source, checkout string) {
	t.Helper()
	repos := leak.NewRepos(source)
	for name, want := range map[string]bool{"tracked": true, "tracked.backup": false} {
		if got, err := repos.Tracked(checkout + "/infra/" + name); got != want || err != nil {
			t.Errorf("from %s, %s is tracked: %v, %v; want %v", source, name, got, err, want)
		}
	}
}

func expectUntold(t *testing.T, source, path, reason string) {
	t.Helper()
	if _, err := leak.NewRepos(source).Tracked(path); err == nil || !strings.Contains(err.Error(), reason) {
		t.Errorf("got the error %v, want one with %q", err, reason)
	}
}

func TestTrackedInEveryIndexVersion(t *testing.T) {
	for name, change := range map[string][]string{
		"2":      {"update-index", "--index-version", "2"},
		"3":      {"update-index", "--skip-worktree", "infra/track"},
		"4":      {"update-index", "--index-version", "4"},
		"cached": {"update-index", "--force-untracked-cache"},
		"sparse": {"sparse-checkout", "set", "--sparse-index", "infra"},
	} {
		t.Run(name, func(t *testing.T) {
			above := tempDir(t)
			repo := newRepo(t, above+"/repo")
			git(t, repo, change...)
			for _, source := range []string{above, repo, repo + "/infra", repo + "/infra/tracked"} {
				expectTracking(t, source, repo)
			}
		})
	}
}

func TestTrackedInWorktreesAndSubmodules(t *testing.T) {
	above := tempDir(t)
	repo := newRepo(t, above+"/repo")
	git(t, repo, "worktree", "add", above+"/trees/a")
	git(t, repo, "-c", "protocol.file.allow=always", "submodule", "add", newRepo(t, above+"/library"), "sub")

	expectTracking(t, above, above+"/trees/a")
	expectTracking(t, above+"/trees/a/infra", above+"/trees/a")
	expectTracking(t, repo, repo+"/sub")
	expectTracking(t, repo+"/sub", repo+"/sub")
	expectUntold(t, above+"/trees", above+"/trees/a/infra/tracked", "leads out of the source")
}

func TestTrackedFollowsTheIndex(t *testing.T) {
	repo := newRepo(t, tempDir(t))
	repos := leak.NewRepos(repo)
	for _, want := range []bool{true, false} {
		if got, err := repos.Tracked(repo + "/infra/tracked"); got != want || err != nil {
			t.Errorf("tracked: %v, %v; want %v", got, err, want)
		}
		git(t, repo, "rm", "--cached", "--ignore-unmatch", "infra/tracked")
	}
}

func TestTrackedRunsNothing(t *testing.T) {
	repo := newRepo(t, tempDir(t))
	git(t, repo, "config", "core.fsmonitor", "touch "+repo+"/ran")
	expectTracking(t, repo, repo)
	if _, err := os.Stat(repo + "/ran"); err == nil {
		t.Error("the repository's command ran")
	}
}

func TestAnIndexThatCannotBeReadIsNoAnswer(t *testing.T) {
	damaged := newRepo(t, tempDir(t))
	check(t, os.Truncate(damaged+"/.git/index", 40))
	expectUntold(t, damaged, damaged+"/infra/tracked", "damaged")

	split := newRepo(t, tempDir(t))
	git(t, split, "update-index", "--split-index")
	expectUntold(t, split, split+"/infra/tracked", "split")

	sha256 := newRepo(t, tempDir(t), "--object-format=sha256")
	expectUntold(t, sha256, sha256+"/infra/tracked", "SHA-256")
}

func TestReadableByOthersNeedsTheWholePath(t *testing.T) {
	dir, err := os.MkdirTemp("/tmp", "readable") //nolint:usetesting // Others cannot enter the directories above t.TempDir.
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	file := dir + "/a/state"
	write(t, file, "")
	for _, c := range []struct {
		top, below, file os.FileMode
		want             bool
	}{{0o755, 0o711, 0o644, true}, {0o755, 0o755, 0o640, false}, {0o750, 0o755, 0o644, false}, {0o755, 0o754, 0o644, false}} {
		check(t, os.Chmod(dir, c.top))
		check(t, os.Chmod(dir+"/a", c.below))
		check(t, os.Chmod(file, c.file))
		if got := leak.ReadableByOthers(file); got != c.want {
			t.Errorf("with modes %o/%o/%o: got %v", c.top, c.below, c.file, got)
		}
	}
}
