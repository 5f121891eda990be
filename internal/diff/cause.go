package diff

// Cause is how a change came about. States alone cannot show it.
type Cause string

// The causes.
const (
	ByCreate     Cause = "create"
	ByImport     Cause = "import"
	ByDestroy    Cause = "destroy"
	ByForget     Cause = "forget"
	ByMovedBlock Cause = "moved block"
	ByStateMv    Cause = "state mv"
	ByStateRm    Cause = "state rm"
)

// CauseNote words e's Cause, or is "". A plan shows only what was meant to happen.
func (e Entry) CauseNote() string {
	switch {
	case e.Cause == "":
		return ""
	case e.Planned:
		return "planned as " + string(e.Cause)
	default:
		return "by " + string(e.Cause)
	}
}
