package cli

import "github.com/spf13/cobra"

// A commandGroup is a section of the help.
type commandGroup struct {
	title    string
	gc       gcPolicy
	commands []*cobra.Command
}

func (a *app) commandGroups() []commandGroup {
	return []commandGroup{
		{"Record:", frugal, []*cobra.Command{
			a.watchCommand(),
			a.snapshotCommand(),
			a.runCommand(),
		}},
		{"Read:", hasty, []*cobra.Command{
			a.statusCommand(),
			a.logCommand(),
			a.diffCommand(),
			a.showCommand(),
			a.blameCommand(),
			a.searchCommand(),
			a.exportCommand(),
			a.serveCommand(),
		}},
		{"Audit:", hasty, []*cobra.Command{
			a.checkCommand(),
			a.auditCommand(),
			a.acceptCommand(),
		}},
		{"Repair:", hasty, []*cobra.Command{
			a.restoreCommand(),
			a.locksCommand(),
			a.unlockCommand(),
		}},
		{"Maintain:", frugal, []*cobra.Command{
			a.verifyCommand(),
			a.mirrorCommand(),
			a.pruneCommand(),
			a.purgeCommand(),
		}},
	}
}
