package capture

import (
	"fmt"
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

func TestBacklogIsBoundedAndOneStateCrowdsOutNoOther(t *testing.T) {
	var b backlog
	for _, version := range []string{"a1", "b1", "b1", "b2", "b3", "b4", "b5", "c1"} {
		b.add(&keepsake{location: backend.Location{Name: version[:1]}, identity: version, size: backlogBytes / 4})
	}
	var kept []any
	for _, k := range b.waiting {
		kept = append(kept, k.identity)
	}
	if got, want := fmt.Sprint(kept), "[a1 b1 b2 b5]"; got != want || b.size != backlogBytes {
		t.Errorf("kept %s in %d bytes, want %s", got, b.size, want)
	}
}
