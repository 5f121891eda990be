package config

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
)

// Retention says what `prune` keeps of each state: whatever any field does. The
// zero value keeps everything.
type Retention struct {
	Within time.Duration // every snapshot of this age or less
	Last   uint          // the results of this many runs

	// The last result of each of this many days, weeks and months that have one.
	Daily, Weekly, Monthly uint
}

type retentionSyntax struct {
	Within  *hcl.Attribute `hcl:"keep_within"`
	Last    uint           `hcl:"keep_last,optional"`
	Daily   uint           `hcl:"keep_daily,optional"`
	Weekly  uint           `hcl:"keep_weekly,optional"`
	Monthly uint           `hcl:"keep_monthly,optional"`
}

func (p *parser) retention(s *retentionSyntax) Retention {
	if s == nil {
		return Retention{}
	}
	return Retention{Within: setting(p, s.Within, ParseAge), Last: s.Last, Daily: s.Daily, Weekly: s.Weekly, Monthly: s.Monthly}
}

// ParseAge is time.ParseDuration with days.
func ParseAge(text string) (time.Duration, error) {
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return time.Duration(days) * 24 * time.Hour, nil
	}
	age, err := time.ParseDuration(text)
	if err != nil || age < 0 {
		return 0, errors.New("write a duration such as 90m, 12h or 7d")
	}
	return age, nil
}
