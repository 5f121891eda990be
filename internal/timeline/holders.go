package timeline

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/leak"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Holders returns the snapshots of h with a value anywhere in their bytes, in any
// disguise. Unlike a search it takes in corrupt states, and every account of a
// pulled snapshot.
func (t *Timeline) Holders(ctx context.Context, h *snapshot.History, value string) ([]*snapshot.Snapshot, error) {
	mask, holding := maskOf(value), map[snapshot.Digest]bool{}
	escaped, _ := json.Marshal(value) // A string always encodes.
	holds := func(text string) bool { // A Mask passes over values that look ordinary.
		return strings.Contains(text, value) || strings.Contains(text, string(escaped[1:len(escaped)-1])) || mask.Knows(text)
	}
	for s, texts := range t.matching(ctx, h.Stored(), holds) {
		holding[s.SHA256] = len(texts) > 0
	}
	return slices.DeleteFunc(slices.Clone(h.Snapshots), func(s *snapshot.Snapshot) bool {
		return !slices.ContainsFunc(s.Accounts(), func(a *snapshot.Snapshot) bool { return holding[a.SHA256] })
	}), ctx.Err()
}

// matching yields each snapshot that can be read, with its parts that pass a
// test. A part that it shares with the one before is not tested again.
func (t *Timeline) matching(ctx context.Context, snapshots []*snapshot.Snapshot, test func(string) bool) iter.Seq2[*snapshot.Snapshot, []string] {
	return func(yield func(*snapshot.Snapshot, []string) bool) {
		reader := t.archive.NewReader()
		before, now := map[*tfstate.Piece]bool{}, map[*tfstate.Piece]bool{}
		for _, s := range snapshots {
			pieces, err := t.clearPieces(ctx, reader, s)
			if ctx.Err() != nil {
				return
			} else if err != nil {
				t.skip(s, err)
				continue
			}
			var texts []string
			for _, p := range pieces {
				passes, tested := before[p]
				if now[p] = passes || !tested && test(p.Text()); now[p] {
					texts = append(texts, p.Text())
				}
			}
			if !yield(s, texts) {
				return
			}
			before, now = now, before
			clear(now)
		}
	}
}

// clearPieces returns a snapshot's clear text, cut only between values.
func (t *Timeline) clearPieces(ctx context.Context, reader *snapshot.Reader, s *snapshot.Snapshot) ([]*tfstate.Piece, error) {
	doc, err := reader.Skim(ctx, s)
	if err != nil {
		return nil, err
	}
	if s.Format == tfstate.Encrypted {
		t.learnKeys(ctx, s)
		plain, err := t.keys.Decrypt(doc.Bytes())
		if err != nil {
			return nil, err
		}
		doc = tfstate.Parse(plain, nil)
	}
	if pieces := doc.Pieces(); len(pieces) == 0 || pieces[0].Role() != tfstate.Opaque {
		return pieces, nil
	}
	return []*tfstate.Piece{tfstate.NewPiece(tfstate.Opaque, string(tfstate.UTF8(doc.Bytes())), 0)}, nil
}

// Secret returns the value that has a fingerprint, from a state that holds it.
func (t *Timeline) Secret(ctx context.Context, fingerprint string) (string, error) {
	states, err := t.archive.States(ctx)
	for i := 0; i < len(states) && err == nil; i++ {
		var value string
		if value, err = t.secretIn(ctx, states[i], fingerprint); value != "" {
			return value, nil
		}
	}
	if err == nil {
		err = fmt.Errorf("no snapshot is known to hold secret %s; if you have its value, --secret searches every byte for it", fingerprint)
	}
	return "", err
}

func (t *Timeline) secretIn(ctx context.Context, state snapshot.State, fingerprint string) (string, error) {
	d, err := t.StoredDossier(ctx, state)
	i := slices.IndexFunc(d.Secrets, func(h Holding) bool { return h.Secret == fingerprint })
	if i < 0 {
		return "", err
	}
	h, err := t.archive.History(ctx, state)
	if err != nil {
		return "", err
	}
	read, err := t.States(ctx, h.ByID(d.Secrets[i].Since))
	if err != nil {
		return "", err
	}
	for _, l := range append(leak.InResources(read[0].Resources()), leak.InOutputs(read[0])...) {
		if t.archive.Fingerprint(l.Value) == fingerprint {
			return l.Value, nil
		}
	}
	return "", nil
}
