package tfplan

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// readSaved reads the zip that `plan -out` writes.
func readSaved(data []byte) (*Plan, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // Nothing is extracted.
		if !MayBePlan(data) {
			return nil, ErrNotPlan
		}
		return nil, damaged("its zip directory is missing")
	}
	for _, needed := range []string{"tfplan", "tfstate"} {
		if !slices.ContainsFunc(archive.File, func(f *zip.File) bool { return f.Name == needed }) {
			return nil, ErrNotPlan // such as a CI artifact with a plan inside
		}
	}
	if err := checkLimits(archive.File); err != nil {
		return nil, err
	}
	plan := &Plan{Saved: true}
	for _, member := range archive.File {
		if err := plan.readMember(member); err != nil {
			return nil, err
		}
	}
	plan.Lineage, plan.Serial = plan.Prior.Lineage, plan.Prior.Serial
	slices.SortStableFunc(plan.Files, func(a, b File) int { return cmp.Compare(a.Name, b.Name) })
	return plan, nil
}

// checkLimits goes by the sizes that members declare; package zip holds them to those.
func checkLimits(members []*zip.File) error {
	if len(members) > MaxMembers {
		return fmt.Errorf("it has more than the limit of %d members", MaxMembers)
	}
	room := uint64(MaxSize)
	for _, member := range members {
		if member.UncompressedSize64 > room {
			return fmt.Errorf("it expands past the limit of %d MiB", MaxSize>>20)
		}
		room -= member.UncompressedSize64
	}
	return nil
}

func (p *Plan) readMember(member *zip.File) error {
	data, err := expand(member)
	switch name := member.Name; {
	case err != nil:
		return damaged(fmt.Sprintf("%.100q: %v", name, err))
	case name == "tfplan":
		var d decoder
		d.plan(p, data)
		return d.err
	case name == "tfstate":
		p.Prior, err = tfstate.Parse(data, nil).State(nil)
	case name == "tfstate-prev":
		p.Unrefreshed, err = tfstate.Parse(data, nil).State(nil)
	case strings.HasPrefix(name, "tfconfig/") && !strings.HasSuffix(name, "/"):
		p.Files = append(p.Files, File{name, data})
	}
	if err != nil {
		return fmt.Errorf("its member %s: %w", member.Name, err)
	}
	return nil
}

func expand(member *zip.File) ([]byte, error) {
	r, err := member.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}
