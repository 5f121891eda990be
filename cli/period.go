package cli

import (
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// period is the --since and --until flags.
type period struct{ timeline.Period }

func (p *period) addFlags(flags *pflag.FlagSet) {
	flags.Func("since", "only from this `time` on: 2027-01-02, 2027-01-02T10:00, or an age such as 90m or 7d", func(text string) (err error) {
		p.Since, err = parseMoment(text)
		return err
	})
	flags.Func("until", "only up to this `time`; a date includes its whole day", func(text string) (err error) {
		if p.Until, err = parseMoment(text); len(text) == len(time.DateOnly) && strings.Count(text, "-") == 2 {
			p.Until = p.Until.AddDate(0, 0, 1).Add(-time.Second)
		}
		return err
	})
}

func parseMoment(text string) (time.Time, error) {
	if age, err := config.ParseAge(text); err == nil {
		return time.Now().Add(-age), nil
	}
	return snapshot.ParseTime(text)
}
