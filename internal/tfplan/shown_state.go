package tfplan

import (
	"errors"
	"regexp"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

var shownStateStart = regexp.MustCompile(`^\s*\{\s*("(format|terraform)_version"\s*:\s*"[^"]*"\s*,\s*){2}"values"`)

// IsShownState reports whether a file that starts with head is what `show -json`
// prints for a state. It needs tfstate.SniffSize bytes.
func IsShownState(head []byte) bool {
	return shownStateStart.Match(tfstate.UTF8(head[:min(len(head), tfstate.SniffSize)]))
}

// ReadShownState decodes such a file, which has the form of a plan's prior state.
func ReadShownState(data []byte) (*tfstate.State, error) {
	text := tfstate.UTF8(data)
	if s := tfstate.Parse(text, nil).Summary(); s.Format == tfstate.Corrupt {
		return nil, errors.New("it is truncated or damaged: " + s.Defect)
	}
	var d decoder
	state := d.shownState(gjson.ParseBytes(text))
	return state, d.err
}
