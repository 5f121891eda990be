package audit

import (
	"maps"
	"slices"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// secretFindings groups a state's secrets, of which it may have thousands.
func (c *stateCase) secretFindings() (findings []Finding) {
	var current []timeline.Holding
	unmarked := map[string][]timeline.Holding{}
	for _, h := range c.dossier.Secrets {
		if h.Until == 0 {
			current = append(current, h)
		}
		if h.Unmarked {
			unmarked[h.Group] = append(unmarked[h.Group], h)
		}
	}
	for _, group := range slices.Sorted(maps.Keys(unmarked)) {
		findings = append(findings, c.unmarkedFinding(group, unmarked[group]))
	}
	if len(current) > 0 {
		f := raise(SecretInState, c.State.Location, c.written(c.dossier.Secrets[0].Since))
		f.Evidence.Addresses = places(current)
		f.say("The state holds %s in clear, in %s: %s", plural(distinct(current), "secret"), plural(len(current), "place"), few(f.Evidence.Addresses, len(current)))
		f.Fix = "Limit who can read the state and its old versions; write-only attributes and ephemeral resources keep secrets out of it."
		findings = append(findings, f)
	}
	if reason := c.dossier.Gap(); reason != "" {
		findings = append(findings, notScanned(raise(NotScanned, c.State.Location, c.written(c.dossier.Last)), reason))
	}
	exposures := slices.DeleteFunc(slices.Clone(c.observed), func(o observation) bool { return o.Aspect != snapshot.OfExposure })
	return append(findings, file(exposures).exposureFindings(len(current) > 0)...)
}

func (c *stateCase) unmarkedFinding(group string, holdings []timeline.Holding) Finding {
	f := raise(SecretUnmarked, c.State.Location, c.written(holdings[0].Since), group)
	seen := map[string]bool{}
	for i, h := range holdings {
		if !seen[h.Secret] && i > 0 {
			f.Renewed = c.written(h.Since).UTC()
		}
		seen[h.Secret] = true
	}
	f.Evidence.Addresses, f.Place, f.Fate = places(holdings), holdings[0].Where(), fateInState(holdings)
	if len(seen) == 1 {
		f.Secret = holdings[0].Secret
	}
	f.say("Terraform will print the secret at %s, since nothing marks it as sensitive%s", few(f.Evidence.Addresses, len(f.Evidence.Addresses)), f.Fate.clause())
	f.Fix = "Mark it with sensitive = true or sensitive(), and change it if plans or logs were shared.\n" + accepting(f)
	return f
}

func fateInState(holdings []timeline.Holding) Fate {
	switch {
	case slices.ContainsFunc(holdings, func(h timeline.Holding) bool { return h.Until == 0 }):
		return Present
	case holdings[len(holdings)-1].Replaced:
		return Replaced
	default:
		return Removed
	}
}

func (r *record) written(id snapshot.ID) time.Time {
	if s := r.ByID(id); s != nil {
		return s.Written
	}
	return time.Time{}
}

func distinct(holdings []timeline.Holding) int {
	secrets := map[string]bool{}
	for _, h := range holdings {
		secrets[h.Secret] = true
	}
	return len(secrets)
}

func places(holdings []timeline.Holding) (list []string) {
	for _, h := range holdings {
		if len(list) < maxAddresses && !slices.Contains(list, h.Where()) {
			list = append(list, h.Where())
		}
	}
	return list
}
