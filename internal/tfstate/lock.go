package tfstate

import (
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Two of the operations that a lock can be for.
const (
	OperationPlan  = "OperationTypePlan"
	OperationApply = "OperationTypeApply"
)

// LockInfo is what Terraform writes about a lock that it holds, in every
// backend alike.
type LockInfo struct {
	ID        string
	Operation string
	Info      string
	Who       string
	Version   string
	Created   time.Time // by the holder's clock
	Path      string
}

// ParseLockInfo reads a lock file. It reports false for one that force-unlock
// could not remove either.
func ParseLockInfo(data []byte) (LockInfo, bool) {
	data = UTF8(data)
	if syntaxDefect(data) != "" {
		return LockInfo{}, false
	}
	lock := gjson.ParseBytes(data)
	info := LockInfo{
		ID:        label(lock.Get("ID")),
		Operation: label(lock.Get("Operation")),
		Who:       label(lock.Get("Who")),
		Version:   label(lock.Get("Version")),
	}
	if info.ID == "" {
		return LockInfo{}, false
	}
	// Go reads times that it refuses to write, and one would fail a whole report.
	if created := lock.Get("Created").Time().UTC(); created.Unix() > 0 && created.Year() < 9999 {
		info.Created = created
	}
	return info, true
}

// JSON returns the lock file's content.
func (l LockInfo) JSON() []byte { return marshal(l) }

// Holder returns who took the lock, as far as it says.
func (l LockInfo) Holder() string {
	if l.ID == "" {
		return "(unknown)"
	}
	return l.Who
}

// Verb returns the operation as a person would type it, such as "apply".
func (l LockInfo) Verb() string {
	return strings.ToLower(strings.TrimPrefix(l.Operation, "OperationType"))
}
