package secret

import (
	"iter"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Revision numbers the rules, from 1 to 127. Archives store marks, so it must
// rise whenever a piece that was clean could now hold a hit.
const Revision = 1

// A mark is the revision and one bit. One of another revision counts as none.
const (
	clean   tfstate.Mark = Revision << 1
	flagged tfstate.Mark = Revision<<1 | 1
)

// Mark leaves on each unmarked piece of doc whether it can hold a secret. A mark
// depends on nothing but the piece's bytes. Mark is safe for concurrent use.
func Mark(doc *tfstate.Document) {
	for _, p := range doc.Pieces() {
		isFlagged(p)
	}
}

// InResources yields each object that holds a secret, with what InObject finds
// in it. It reads only the pieces that Mark has not cleared, and marks them.
func InResources(resources iter.Seq[tfstate.Resource]) iter.Seq2[*tfstate.Object, Hits] {
	return inResources(resources, func(string, *resourceRule) bool { return true })
}

func inResources(resources iter.Seq[tfstate.Resource], wanted func(text string, rule *resourceRule) bool) iter.Seq2[*tfstate.Object, Hits] {
	return func(yield func(*tfstate.Object, Hits) bool) {
		for r := range resources {
			// Either makes an instance hold what its own bytes do not.
			var rule *resourceRule
			var keyed bool
			if isFlagged(r.Opening) || r.Closing != nil && isFlagged(r.Closing) {
				header := r.Header()
				rule, keyed = resourceRules(header.Type), hasSecretKey(header.Module)
			}
			for _, p := range r.Instances {
				if !keyed && (rule == nil && p.Mark() == clean || !wanted(p.Text(), rule)) {
					continue
				}
				object := r.Object(p)
				hits := InObject(object)
				if rule == nil && !keyed {
					setMark(p, len(hits) > 0)
				}
				if len(hits) > 0 && !yield(object, hits) {
					return
				}
			}
		}
	}
}

// isFlagged reads a piece's mark, making it first if need be.
func isFlagged(p *tfstate.Piece) bool {
	if mark := p.Mark(); mark != clean && mark != flagged {
		setMark(p, mayHoldSecret(p))
	}
	return p.Mark() == flagged
}

func setMark(p *tfstate.Piece, suspect bool) {
	if suspect {
		p.SetMark(flagged)
	} else {
		p.SetMark(clean)
	}
}

func mayHoldSecret(p *tfstate.Piece) bool {
	switch p.Role() {
	case tfstate.Syntax:
		return false
	case tfstate.Opening, tfstate.Closing:
		header := p.Header()
		return resourceRules(header.Type) != nil || hasSecretKey(header.Module)
	case tfstate.Instance:
		// The same bytes can stand under any type, so they are judged under none.
		return len(InObject(tfstate.Resource{Opening: tfstate.NewPiece(tfstate.Opening, "{", 0)}.Object(p))) > 0
	case tfstate.Field:
		return fieldMayHoldSecret(p)
	default:
		return true
	}
}

func fieldMayHoldSecret(p *tfstate.Piece) bool {
	switch name, value := p.Member(); name {
	case "resources":
		return false
	case "modules": // all of a state in an old format
		return true
	case "outputs":
		for name, output := range value.ForEach {
			if len(InOutput(name.Str, output)) > 0 {
				return true
			}
		}
		return false
	default:
		return len(InValue(name, value)) > 0
	}
}
