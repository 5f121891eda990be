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
