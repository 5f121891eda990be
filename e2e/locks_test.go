package e2e

import (
	"bufio"
	"strings"
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

type heldLock struct{ ID, Who, Operation, Status string }

func (s stack) onlyLock() heldLock {
	s.t.Helper()
	locks := report[struct{ Locks []heldLock }](s.lab, "locks").Locks
	if len(locks) != 1 {
		s.t.Fatalf("got locks %+v, want one", locks)
	}
	return locks[0]
}

// holdLock starts an apply, and returns once that waits for approval.
func (s stack) holdLock() (kill func()) {
	cmd := s.Command(s.t.Context(), s.tool, "apply", "-destroy")
	_, err := cmd.StdinPipe()
	must(s.t, err)
	stdout, err := cmd.StdoutPipe()
	must(s.t, err)
	must(s.t, cmd.Start())
	for lines := bufio.NewScanner(stdout); !strings.Contains(lines.Text(), "Only 'yes'"); {
		if !lines.Scan() {
			s.t.Fatalf("the apply never asked: %v", cmd.Wait())
		}
	}
	return func() {
		must(s.t, cmd.Process.Kill())
		_ = cmd.Wait() // It was killed.
	}
}

func TestLockOfAKilledApply(t *testing.T) {
	eachStack(t, func(s stack) {
		s.apply(resources(1))
		good, kill := s.record(), s.holdLock()
		lock := s.onlyLock()
		if lock.Operation != tfstate.OperationApply || !strings.Contains(lock.Who, "@") {
			s.t.Errorf("got %+v, want an apply's lock", lock)
		}
		s.exits(3, lock.ID, binary, "restore", good, "--yes")
		status := "held"
		if s.server == nil {
			backendtest.Equal(s.t, "status", lock.Status, "live")
			s.exits(3, "still running", binary, "unlock", ".", lock.ID, "--yes")
			status = "stale"
		}
		s.exits(1, lock.ID, s.tool, "plan") // None of that has disturbed it.

		kill()
		backendtest.Equal(s.t, "status", s.onlyLock().Status, status)
		s.exits(3, lock.ID, binary, "unlock", ".", "another-id", "--yes")
		s.exits(0, "Unlocked.", binary, "unlock", ".", lock.ID, "--yes")
		s.exits(0, "No locks are held", binary, "locks")
		s.wantNoChanges()
	}, onDisk, onMinIO, withDynamoDB)
}

func TestMalformedLockOnAStateNeverWritten(t *testing.T) {
	s := newStack(t, "terraform", onMinIO)
	must(t, s.server.Put(t.Context(), bucket, key+".tflock", []byte("not JSON")))
	s.exits(1, "", s.tool, "force-unlock", "-force", "any-id")
	backendtest.Equal(t, "status", s.onlyLock().Status, "malformed")
	s.run(binary, "unlock", keyState, "--malformed", "--yes")
	s.apply(resources(1))
}
