package main

import (
	"context"
	"slices"
	"time"
)

// row is one measurement. To add one, write its function and list it below.
type row struct {
	name    string
	peer    string   // what ours is compared with
	needs   []string // programs; the row is skipped unless all are on PATH
	slow    bool
	goals   goals
	measure measurement
}

type measurement func(context.Context, *fixture) (comparison, error)

// goals holds the workloads that a row runs on, with its goal on each.
type goals map[string]goal

// everyHistory extends g to the remaining histories, with no goal.
func everyHistory(g goals) goals {
	all := goals{}
	for _, name := range []string{small, medium, long, large} {
		all[name] = g[name]
	}
	return all
}

var (
	needsGit = []string{"git"}

	twiceAsFast     = everyHistory(goals{medium: 1.0 / 2})
	twentyTimesFast = everyHistory(goals{medium: 1.0 / 20, long: 1.0 / 20})
	withinLimit     = goals{small: 1, medium: 1, long: 1, large: 1}
	forTheRecord    = everyHistory(nil)
)

var rows = []row{
	{name: "record", peer: "git add, commit", needs: needsGit, measure: recordTime(git), goals: everyHistory(goals{medium: 1.0 / 10, long: 1.0 / 10})},
	{name: "record", peer: "zstd --patch-from", needs: []string{"zstd"}, measure: recordTime(zstdChain), goals: forTheRecord},
	{name: "record", peer: "restic backup", needs: []string{"restic"}, slow: true, measure: recordTime(restic), goals: forTheRecord},
	{name: "size", peer: "git after gc", needs: needsGit, measure: archiveSize(git), goals: everyHistory(goals{medium: 1, long: 1.0 / 2})},
	{name: "size", peer: "zstd --patch-from", needs: []string{"zstd"}, measure: archiveSize(zstdChain), goals: forTheRecord},
	{name: "size", peer: "restic", needs: []string{"restic"}, slow: true, measure: archiveSize(restic), goals: forTheRecord},
	{name: "export", peer: "git show, oldest", needs: needsGit, measure: exportTime, goals: twiceAsFast},
	{name: "diff-adjacent", peer: "git diff", needs: needsGit, measure: diffAdjacent, goals: twiceAsFast},
	{name: "diff-ends", peer: "git diff", needs: needsGit, measure: diffEnds, goals: twiceAsFast},
	{name: "blame", peer: "git log -S", needs: needsGit, measure: blameTime, goals: twentyTimesFast},
	{name: "search", peer: "git log -S", needs: needsGit, measure: searchTime, goals: twentyTimesFast},
	{name: "scan", peer: "jq empty", needs: []string{"jq"}, measure: scanTime, goals: everyHistory(goals{medium: 3})},
	{name: "restore", peer: "terraform state push", needs: []string{"terraform"}, measure: restoreTime, goals: goals{small: noGoal, large: 1.0 / 2}},
	{name: "record-memory", peer: "4× state + 60 MB", needs: []string{"time"}, measure: recordMemory, goals: withinLimit},
	{name: "export-memory", peer: "4× state + 60 MB", needs: []string{"time"}, measure: exportMemory, goals: withinLimit},
	{name: "bucket-copy", peer: "download only", needs: []string{"minio"}, measure: bucketCopy(0, discarding), goals: goals{small: 1.5, medium: 1.5}},
	{name: "bucket-copy", peer: "download and SHA-256", needs: []string{"minio"}, measure: bucketCopy(0, hashing), goals: goals{medium: noGoal}},
	{name: "bucket-copy-50ms", peer: "download only", needs: []string{"minio"}, measure: bucketCopy(50*time.Millisecond, discarding), goals: goals{small: 1.5, medium: 1.5}},
	{name: "write-p99", peer: "limit", measure: writeLatency, goals: goals{small: noGoal, medium: 1}},
	{name: "serials-missed", peer: "limit", needs: []string{"terraform"}, measure: serialsMissed, goals: goals{apply: 1}},
	{name: "apply-time", peer: "unwatched", needs: []string{"terraform"}, measure: applyOverhead(applyConfig), goals: goals{apply: 1.05}},
	{name: "apply-time-waiting", peer: "unwatched", needs: []string{"terraform"}, measure: applyOverhead(waitingConfig), goals: goals{apply: 1.05}},
	{name: "tree-scan", peer: "find", needs: []string{"find"}, measure: treeScan, goals: goals{tree: noGoal}},
	{name: "idle-memory", peer: "limit", measure: idleMemory, goals: goals{fleet: 1}},
	{name: "idle-cpu", peer: "limit", measure: idleCPU, goals: goals{fleet: 1}},
	{name: "mirror-push", measure: mirrorPush, goals: goals{fleet: noGoal}},
	{name: "mirror-pull", measure: mirrorPull, goals: goals{fleet: noGoal}},
	{name: "mirror-next-pull", peer: "first pull", measure: mirrorNextPull, goals: goals{fleet: noGoal}},
	{name: "mirror-size", peer: "raw states", measure: mirrorSize, goals: goals{fleet: noGoal}},
	{name: "mirror-merged-size", peer: "raw states", measure: mergedSize, goals: goals{fleet: noGoal}},
	{name: "start-version", measure: versionTime, goals: goals{small: noGoal}},
	{name: "start-status", measure: statusTime, goals: forTheRecord},
}

func rowNames() []string {
	names := make([]string, len(rows))
	for i, r := range rows {
		names[i] = r.name
	}
	return slices.Compact(names)
}
