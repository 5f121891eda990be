package audit

import (
	"context"
	"fmt"
	"slices"

	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Revision returns the snapshot that a person typed as a REV, and its history.
// find resolves the part that names a state, which may be "".
func (a *Auditor) Revision(ctx context.Context, text string, find func(state string) (*snapshot.History, error)) (*snapshot.History, *snapshot.Snapshot, error) {
	h, s, err := a.Archive.Find(ctx, text)
	if s != nil || err != nil {
		return h, s, err
	}
	rev := snapshot.ParseRevision(text)
	if h, err = find(rev.State); err != nil {
		return nil, nil, err
	}
	if rev.Selector != snapshot.LastGood {
		s, err = h.Select(rev.Selector)
	} else if _, err = a.Refresh(ctx); err == nil {
		s, err = a.LastGood(ctx, h)
	}
	return h, s, err
}

// LastGood returns what a history's state was before its earliest open finding.
func (a *Auditor) LastGood(ctx context.Context, h *snapshot.History) (*snapshot.Snapshot, error) {
	findings, err := a.Findings(ctx, Query{State: h.State.Location, OnlyOpen: true, AtLeast: Low})
	if err != nil {
		return nil, err
	}
	fault := func(f Finding) *snapshot.Snapshot { return h.ByID(f.Evidence.Snapshot) }
	findings = slices.DeleteFunc(findings, func(f Finding) bool { return f.Rule.Topic() != OnHistory || fault(f) == nil })
	if len(findings) == 0 {
		return nil, fmt.Errorf("%s has no open finding on its history, so there is no @last-good; `tfblackbox log` lists its versions", h.State)
	}
	// A wiped checkout leaves a low finding for good. What it held is no repair
	// for damage to the state that took its place.
	if findings[0].Severity > Low {
		findings = slices.DeleteFunc(findings, func(f Finding) bool { return f.Severity == Low })
	}
	earliest := slices.MinFunc(findings, func(a, b Finding) int { return fault(a).Compare(fault(b).Position) })
	if good := h.ByID(earliest.Evidence.LastGood); good != nil {
		return good, nil
	}
	return nil, fmt.Errorf("no whole version of %s was recorded before its %s finding", h.State, earliest.Rule)
}
