package retention

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// minSecretLength keeps a slip from matching every snapshot there is.
const minSecretLength = 6

// Purger erases some snapshots, or all that hold a secret.
type Purger struct {
	Auditor *audit.Auditor
	// Chosen may have snapshots that were removed before, for the sake of their packs.
	Chosen   []*snapshot.Snapshot // if nil, Secret chooses
	Secret   string
	SecretID string // stands for Secret, if a snapshot is known to hold that
	Reason   string // for the journal
	DryRun   bool
}

// Purged is the outcome of a purge, or what it would be.
type Purged struct {
	Plan       Plan
	Secret     string             // its id
	Packs      []snapshot.Pack    // that still hold the snapshots
	Suspect    []snapshot.Pack    // with snapshots that were removed before, and cannot be searched
	Unsearched []timeline.Skipped // in the archive
	Unknown    error              // why the secret with that id could not be searched for at all
}

// Purge shows its plan to review, and unless that fails, erases it together
// with whatever else has come to hold the secret by then.
func (p *Purger) Purge(ctx context.Context, review func(Plan) error) (purged Purged, err error) {
	archive := p.Auditor.Archive
	if p.SecretID != "" {
		if p.Secret, err = timeline.New(archive, p.Auditor.Keys).Secret(ctx, p.SecretID); err != nil {
			purged.Secret, purged.Unknown = p.SecretID, err
			err = p.finishEarlier(ctx, &purged)
			return purged, err
		}
	}
	if err := p.checkReason(ctx); err != nil {
		return purged, err
	}
	if p.Chosen == nil {
		purged.Secret = archive.Fingerprint(p.Secret)
	}
	search := func([]snapshot.State) (Plan, error) {
		if p.Chosen != nil {
			return Chosen(ctx, archive, p.Chosen)
		}
		t := timeline.New(archive, p.Auditor.Keys)
		plan, err := Holding(ctx, archive, t, p.Secret)
		purged.Unsearched = t.Skipped()
		return plan, err
	}
	if purged.Plan, err = search(nil); err != nil {
		return purged, err
	}
	if err := review(purged.Plan); err != nil {
		return purged, err
	}
	if !p.DryRun {
		purged.Plan, err = purged.Plan.pursue(ctx, p.Auditor, snapshot.Event{Action: snapshot.Purge, Detail: p.Reason, Finding: purged.Secret}, search)
		if err == nil && p.Chosen == nil {
			err = timeline.New(archive, p.Auditor.Keys).Forget(ctx, p.Secret)
		}
		if err == nil { // Even if nothing was erased: this finishes a purge that broke off.
			err = archive.Compact(ctx)
		}
		if err != nil {
			return purged, fmt.Errorf("the archive's files may still have traces of them: %w; purge the same ids or secret again", err)
		}
	}
	err = p.findPacks(ctx, &purged) // Only now, as one may have been pushed during the review.
	return purged, err
}

// finishEarlier does what can be done for a secret that is no longer found,
// perhaps because a purge that broke off has erased it.
func (p *Purger) finishEarlier(ctx context.Context, purged *Purged) error {
	earlier, err := p.Auditor.Archive.PurgesOf(ctx, purged.Secret)
	if err != nil || len(earlier) == 0 {
		return errors.Join(purged.Unknown, err)
	}
	if !p.DryRun {
		if err := p.Auditor.Archive.Compact(ctx); err != nil {
			return errors.Join(purged.Unknown, err)
		}
	}
	return p.findPacks(ctx, purged)
}

func (p *Purger) findPacks(ctx context.Context, purged *Purged) (err error) {
	archive := p.Auditor.Archive
	if purged.Packs, err = archive.PacksHolding(ctx, slices.Concat(purged.Plan.Snapshots(), p.Chosen)); err != nil || p.Chosen != nil {
		return err
	}
	earlier, err := archive.PacksOfSecret(ctx, purged.Secret)
	if err != nil {
		return err
	}
	purged.Packs = append(purged.Packs, without(earlier, purged.Packs)...)
	purged.Suspect, err = archive.PacksOfRemoved(ctx)
	purged.Suspect = without(purged.Suspect, purged.Packs)
	return err
}

func (p *Purger) checkReason(ctx context.Context) error {
	if p.Reason == "" {
		return nil
	}
	if value := strings.TrimSpace(p.Secret); len(value) >= minSecretLength {
		var mask secret.Mask
		if mask.Add(secret.Hits{{Value: value}}); strings.Contains(p.Reason, value) || mask.Knows(p.Reason) {
			return errors.New("the reason holds the secret, and the journal would keep it for good; say it another way")
		}
	}
	return p.Auditor.CheckReason(ctx, p.Reason)
}

// Chosen returns the plan that removes some snapshots.
func Chosen(ctx context.Context, archive *snapshot.Archive, snapshots []*snapshot.Snapshot) (Plan, error) {
	var states []snapshot.State
	chosen := map[snapshot.ID]bool{}
	for _, s := range snapshots {
		if s.Removed != "" {
			continue
		} else if !s.HasContent() {
			return nil, fmt.Errorf("snapshot %s records that %s was deleted, and has nothing to erase", s.ID, s.State)
		}
		chosen[s.ID], states = true, append(states, s.State)
	}
	slices.SortFunc(states, func(a, b snapshot.State) int { return strings.Compare(a.String(), b.String()) })
	states = slices.CompactFunc(states, func(a, b snapshot.State) bool { return a.Location == b.Location })
	return plan(ctx, archive, states, func(h *snapshot.History) ([]*snapshot.Snapshot, error) {
		return slices.DeleteFunc(slices.Clone(h.Snapshots), func(s *snapshot.Snapshot) bool {
			return !slices.ContainsFunc(s.Accounts(), func(account *snapshot.Snapshot) bool { return chosen[account.ID] })
		}), nil
	})
}

// Holding returns the plan that removes every snapshot that holds a secret. t
// then has those that could not be searched.
func Holding(ctx context.Context, archive *snapshot.Archive, t *timeline.Timeline, value string) (Plan, error) {
	if len(strings.TrimSpace(value)) < minSecretLength {
		return nil, errors.New("the secret is too short to be told from other text; purge its snapshots by their ids")
	}
	states, err := archive.States(ctx)
	if err != nil {
		return nil, err
	}
	return plan(ctx, archive, states, func(h *snapshot.History) ([]*snapshot.Snapshot, error) { return t.Holders(ctx, h, value) })
}
