//go:build linux

package e2e

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sys/unix"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/capture"
	"github.com/tfblackbox/tfblackbox/internal/testlab"
)

var soakTime = flag.Duration("soak", 40*time.Second, "how long TestSoak runs; raise -timeout with it")

const (
	soakStates  = 20
	soakWorkers = 2
)

// soaked is one of the soak's working directories.
type soaked struct {
	lab

	tool, state string
	inBucket    bool

	turn     sync.Mutex // guards the rest
	commands int
	left     []leftover
}

// leftover is what a command left in a local state.
type leftover struct {
	content []byte
	watched bool // the daemon was running from the command's start to its end
}

type soak struct {
	lab

	server *testlab.Server
	stacks []*soaked
	// serving is read-locked by commands that need the bucket. One that failed
	// would be no healthy run.
	serving sync.RWMutex

	daemons []*testlab.Watch // the last is the live one
	outages atomic.Int64     // odd while it is dead or stopped
	faults  map[string]int
	samples []usage // of the last daemon
}

func TestSoak(t *testing.T) {
	s := newSoak(t)
	working, stop := context.WithTimeout(t.Context(), *soakTime)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	var next atomic.Int64
	for range soakWorkers {
		workers.Go(func() {
			for working.Err() == nil {
				s.work(s.stacks[next.Add(1)%soakStates])
			}
		})
	}
	s.harass(working)
	workers.Wait()

	backendtest.Eventually(t, "the daemon to catch up", func() bool { return len(s.missing(false)) == 0 || t.Failed() })
	must(t, s.daemon().Stop())
	for _, missing := range s.missing(true) {
		t.Error("not in the archive:", missing)
	}
	t.Logf("%s", bytes.TrimSpace(s.run(binary, "verify")))
	s.wantNoAlarmEver()
	s.wantFlatUsage()
	t.Logf("faults in %s: %v", *soakTime, s.faults)
}

func newSoak(t *testing.T) *soak {
	s := &soak{lab: newLab(t, "terraform", "tofu", "minio"), faults: map[string]int{}}
	s.server = s.minio()
	// The tree is never polled, so whatever its events miss has to be noticed.
	own := s.aside()
	own.write("soak.hcl", fmt.Appendf(nil, "source %q {\n  poll_interval = \"24h\"\n}\nsource %q {\n  poll_interval = \"5s\"\n}\n", s.Dir, source))
	s.lab = s.with(s.server.Env()...).with("TFBLACKBOX_CONFIG=" + filepath.Join(own.Dir, "soak.hcl"))
	s.in("noise").write("a", nil)
	s.in("noise").write("b", nil)
	s.startDaemon()
	for i := range soakStates {
		name := fmt.Sprint("stack-", i)
		stack := &soaked{lab: s.in(name), tool: []string{"terraform", "tofu"}[i/2%2], inBucket: i%2 == 1}
		if stack.state = filepath.Join(stack.Dir, "terraform.tfstate"); stack.inBucket {
			stack.state = source + "/" + name + "/" + key
			stack.write("backend.tf", bytes.Replace(s3Backend(s.server, bucket, lockfile), []byte(key), []byte(name+"/"+key), 1))
			stack.run(stack.tool, "init")
		}
		s.stacks = append(s.stacks, stack)
	}
	return s
}

func (s *soak) daemon() *testlab.Watch { return s.daemons[len(s.daemons)-1] }

func (s *soak) startDaemon() { s.daemons, s.samples = append(s.daemons, s.watch()), nil }

// work runs a stack's next command.
func (s *soak) work(stack *soaked) {
	stack.turn.Lock()
	defer stack.turn.Unlock()
	if stack.inBucket {
		s.serving.RLock()
		defer s.serving.RUnlock()
	}
	n, args := stack.commands, []string{"apply", "-auto-approve"}
	switch stack.commands++; n % 8 {
	case 3:
		args = []string{"plan"}
	case 5:
		args = []string{"taint", "terraform_data.item[0]"}
	default: // Every resource is updated, or in each third apply replaced, and a few come or go.
		config := "resource \"terraform_data\" \"item\" {\n  count = %d\n  input = %d\n  triggers_replace = %d\n}\n"
		if err := os.WriteFile(filepath.Join(stack.Dir, "main.tf"), fmt.Appendf(nil, config, 8+n%5, n, n/3), 0o600); err != nil {
			s.t.Error(err)
		}
	}
	outages := s.outages.Load()
	if code, out := stack.try(stack.tool, args...); code != 0 {
		s.t.Errorf("%s %s in %s: %s", stack.tool, args[0], stack.Dir, out)
	} else if !stack.inBucket && args[0] != "plan" {
		content, err := os.ReadFile(stack.state)
		if err != nil {
			s.t.Error(err)
		}
		stack.left = append(stack.left, leftover{content, outages%2 == 0 && outages == s.outages.Load()})
	}
}

// harass causes one fault after another until ctx ends.
func (s *soak) harass(ctx context.Context) {
	faults := []struct {
		name  string
		cause func()
	}{{"daemon killed", s.killDaemon}, {"disk full", s.fillDisk}, {"MinIO killed", s.killMinIO}, {"queue overflowed", s.overflow}}
	calm := max(*soakTime/100, time.Second)
	// One daemon lives through the last two thirds, so that a leak has time to show.
	lastKill := time.Now().Add(*soakTime / 3)
	for i := 0; ctx.Err() == nil || i <= 2*len(faults); i++ {
		for range 5 {
			time.Sleep(calm / 5)
			s.samples = append(s.samples, s.usage())
		}
		if fault := faults[i%len(faults)]; i%len(faults) > 0 || time.Now().Before(lastKill) {
			fault.cause()
			s.faults[fault.name]++
		}
	}
}

// someStack returns a different one for each fault.
func (s *soak) someStack(inBucket bool) *soaked {
	i := 2 * (s.faults["disk full"] + 3*s.faults["queue overflowed"])
	if inBucket {
		i++
	}
	return s.stacks[i%soakStates]
}

// awaitLast waits until what was last left in a local state has been reported.
func (s *soak) awaitLast(stack *soaked) {
	stack.turn.Lock()
	defer stack.turn.Unlock()
	s.awaitRecorded(s.daemon(), stack.left[len(stack.left)-1].content)
}

func (s *soak) killDaemon() {
	s.outages.Add(1)
	must(s.t, s.daemon().Kill())
	s.work(s.someStack(true))
	s.startDaemon()
	s.outages.Add(1)
}

// fillDisk makes every write of the daemon's fail, for long enough that a state
// and its backup are both overwritten.
func (s *soak) fillDisk() {
	var before unix.Rlimit
	pid, logged := s.daemon().PID(), len(s.daemon().Events())
	must(s.t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, nil, &before))
	must(s.t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 0, Max: before.Max}, nil))
	stack := s.someStack(false)
	for range 4 {
		s.work(stack)
	}
	s.work(s.someStack(true))
	if !slices.ContainsFunc(s.daemon().Events()[logged:], func(e testlab.Event) bool { return e.Is("unrecorded") }) {
		s.t.Error("the daemon did not say that it could not record")
	}
	must(s.t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &before, nil))
	s.awaitLast(stack)
}

func (s *soak) killMinIO() {
	s.serving.Lock()
	defer s.serving.Unlock()
	must(s.t, s.server.Kill())
	time.Sleep(time.Second)
	must(s.t, s.server.RestartMinIO(s.t.Context()))
}

// overflow has a state written when the kernel has no room for its events.
func (s *soak) overflow() {
	limit, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	must(s.t, err)
	room, err := strconv.Atoi(strings.TrimSpace(string(limit)))
	must(s.t, err)

	s.outages.Add(1)
	must(s.t, syscall.Kill(s.daemon().PID(), syscall.SIGSTOP))
	for i := range room + 4096 { // in turn, as the kernel merges repeats
		must(s.t, os.Chmod(filepath.Join(s.Dir, "noise", "ab"[i%2:][:1]), 0o600))
	}
	stack := s.someStack(false)
	s.work(stack)
	s.work(stack) // One may be a plan.
	must(s.t, syscall.Kill(s.daemon().PID(), syscall.SIGCONT))
	s.awaitLast(stack)
	s.outages.Add(1)
}

// missing returns what must be in the archive and is not. With final, it logs the counts.
func (s *soak) missing(final bool) (missing []string) {
	recorded := map[string]bool{} // by state, with a version's id or its digest
	snapshots := 0
	for _, state := range report[statusReport](s.lab, "status").States {
		for _, v := range report[struct {
			Snapshots []struct {
				SHA256  string
				Version string `json:"version_id"`
			}
		}](s.lab, "log", state.Name).Snapshots {
			recorded[state.Name+" "+v.Version], recorded[state.Name+" "+v.SHA256] = true, true
			snapshots++
		}
	}
	versions := 0
	for pages := s3.NewListObjectVersionsPaginator(s.server.Client, &s3.ListObjectVersionsInput{Bucket: new(bucket)}); pages.HasMorePages(); {
		page, err := pages.NextPage(s.t.Context())
		must(s.t, err)
		for _, v := range page.Versions {
			if id := source + "/" + *v.Key + " " + *v.VersionId; strings.HasSuffix(*v.Key, key) {
				if versions++; !recorded[id] {
					missing = append(missing, id)
				}
			}
		}
	}
	var commands, watched, unwatched, lost int
	for _, stack := range s.stacks {
		commands += stack.commands
		for i, left := range stack.left {
			id := stack.state + " " + digest(left.content)
			switch {
			case left.watched:
				watched++
			case recorded[id]:
				unwatched++
			default:
				lost++
			}
			// Waiting brings only what is still there.
			if !recorded[id] && (i == len(stack.left)-1 || left.watched && final) {
				missing = append(missing, id)
			}
		}
	}
	if final {
		s.t.Logf("%d commands on %d states gave %d snapshots", commands, soakStates, snapshots)
		s.t.Logf("of %d bucket versions and %d states left while the daemon ran, %d are missing", versions, watched, len(missing))
		s.t.Logf("of %d states left while it was dead or stopped, %d are missing", unwatched+lost, lost)
	}
	return missing
}

// wantNoAlarmEver counts those that have since been resolved, too.
func (s *soak) wantNoAlarmEver() {
	findings := s.findings()
	for _, daemon := range s.daemons {
		for _, e := range daemon.Events() {
			if e.Is("finding") { // It logs none below medium.
				findings = append(findings, audit.Finding{
					Rule: audit.Rule(fmt.Sprint(e.Attrs["rule"])), Severity: audit.Medium, Location: fmt.Sprint(e.Attrs["location"]), Message: fmt.Sprint(e.Attrs["message"]),
				})
			}
		}
	}
	for i := range findings {
		findings[i].Status = audit.Open
	}
	for _, f := range alarms(findings) {
		_, history := s.try(binary, "log", "--all", f.Location)
		s.t.Errorf("healthy runs raised %s: %s\n%s", f.Rule, f.Message, history)
	}
}

// usage is what a process holds.
type usage struct{ megabytes, descriptors int }

func (s *soak) usage() usage {
	proc := fmt.Sprint("/proc/", s.daemon().PID())
	descriptors, err := os.ReadDir(proc + "/fd")
	must(s.t, err)
	statm, err := os.ReadFile(proc + "/statm")
	must(s.t, err)
	var size, resident, shared int // in pages; the shared ones are the program's own
	_, err = fmt.Sscan(string(statm), &size, &resident, &shared)
	must(s.t, err)
	return usage{(resident - shared) * os.Getpagesize() >> 20, len(descriptors)}
}

func median(samples []usage, of func(usage) int) int {
	return of(slices.SortedFunc(slices.Values(samples), func(a, b usage) int { return of(a) - of(b) })[len(samples)/2])
}

// wantFlatUsage compares the last daemon's second quarter, when it has warmed up, with its last.
func (s *soak) wantFlatUsage() {
	n := len(s.samples)
	for _, measure := range []struct {
		name  string
		of    func(usage) int
		slack int // for the collector's cycle, and for idle connections
	}{{"MB of memory", func(u usage) int { return u.megabytes }, 16}, {"descriptors", func(u usage) int { return u.descriptors }, 16}} {
		early, late := median(s.samples[n/4:n/2], measure.of), median(s.samples[n-n/4:], measure.of)
		s.t.Logf("%s: %d early, %d late", measure.name, early, late)
		if late > early+measure.slack {
			s.t.Errorf("the daemon went from %d to %d %s", early, late, measure.name)
		}
	}
}

// The soak hits this moment only by chance.
func TestDaemonKilledHalfwayThroughAReplacement(t *testing.T) {
	l := newLab(t, "terraform")
	l.write("main.tf", append(provisioned("touch begun; until [ -e go ]; do sleep 0.05; done"),
		"resource \"terraform_data\" \"item\" {\n  count = 6\n  triggers_replace = terraform_data.slow.id\n}\n"...))
	l.write("go", nil)
	l.run("terraform", "apply", "-auto-approve")
	l.run("rm", "go", "begun")

	w := l.watch()
	apply := l.Command(t.Context(), "terraform", "apply", "-auto-approve", "-replace=terraform_data.slow")
	must(t, apply.Start())
	backendtest.Eventually(t, "the old resources to be gone", func() bool {
		newest := report[jobLog](l, "log").Snapshots[0]
		return l.exists("begun") && newest.Instances <= 1 && report[logReport](l, "log").Snapshots[0].Lock.ID != ""
	})
	must(t, w.Kill())
	l.write("go", nil)
	must(t, apply.Wait())
	time.Sleep(capture.SettleTime) // Any sooner, and the lock is presumed to have lasted.
	l.run(binary, "snapshot")
	l.wantAlarms()
}
