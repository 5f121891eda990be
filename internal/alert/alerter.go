package alert

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tfblackbox/tfblackbox/internal/wait"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Alerter keeps webhooks informed. An archive has one at a time.
type Alerter struct {
	auditor  *audit.Auditor
	archive  *snapshot.Archive
	log      *slog.Logger
	couriers []*courier
	host     string
	started  time.Time
}

// New returns an Alerter for the auditor's findings.
func New(auditor *audit.Auditor, log *slog.Logger, webhooks ...Webhook) *Alerter {
	host, _ := os.Hostname() // An alert without it is better than none.
	a := &Alerter{auditor: auditor, archive: auditor.Archive, log: log, host: host, started: time.Now()}
	for _, w := range webhooks {
		a.couriers = append(a.couriers, &courier{Webhook: w, archive: a.archive, log: log.With("webhook", w.Name), queued: wait.NewSignal()})
	}
	return a
}

// Webhooks returns the webhooks' names.
func (a *Alerter) Webhooks() (names []string) {
	for _, c := range a.couriers {
		names = append(names, c.Name)
	}
	return names
}

// Deliver sends what is queued, until ctx ends. No webhook waits for another.
func (a *Alerter) Deliver(ctx context.Context) {
	queues, _ := a.archive.AlertQueues(ctx) // The couriers report an archive that cannot be read.
	for _, q := range queues {
		if !slices.Contains(a.Webhooks(), q.Webhook) {
			a.log.Warn("alerts wait for a webhook that is not configured", "webhook", q.Webhook, "alerts", q.Length)
		}
	}
	var running sync.WaitGroup
	for _, c := range a.couriers {
		running.Go(func() { c.run(ctx) })
	}
	running.Wait()
}

// Flush sends what is queued, and gives up on a webhook at its first failure.
// Deliver must have returned.
func (a *Alerter) Flush(ctx context.Context) error {
	var group errgroup.Group
	for _, c := range a.couriers {
		group.Go(func() (err error) {
			for sent := true; sent && err == nil; {
				sent, err = c.deliverNext(ctx)
			}
			return err
		})
	}
	return group.Wait()
}

// Review queues an alert for each change to the findings that a webhook has not
// been told of. It makes no request. Calls must not overlap.
func (a *Alerter) Review(ctx context.Context, sources []Source) (err error) {
	find := func(q audit.Query) func() ([]audit.Finding, error) {
		return sync.OnceValues(func() ([]audit.Finding, error) { return a.auditor.Findings(ctx, q) })
	}
	brief, whole := find(audit.Query{Brief: true}), find(audit.Query{})
	for _, c := range a.couriers {
		err = errors.Join(err, a.review(ctx, c, sources, brief, whole))
	}
	return err
}

func (a *Alerter) review(ctx context.Context, c *courier, sources []Source, brief, whole func() ([]audit.Finding, error)) error {
	audience, err := a.audience(ctx, c.Webhook)
	if err != nil {
		return err
	}
	findings, err := brief()
	changed, gone := audience.differences(findings)
	if err == nil && len(changed)+len(gone) > 0 {
		findings, err = whole()
		changed, gone = audience.differences(findings)
	}
	if err != nil {
		return err
	}
	n := audience.news(changed, sources, a.started, time.Now())
	for _, id := range gone {
		if audience.open[id] {
			n.closed = append(n.closed, a.withdrawn(ctx, c.Name, id))
		}
	}
	if len(n.opened)+len(n.closed)+len(n.past)+len(n.unsaid)+len(n.summarised)+len(gone) == 0 {
		return nil
	}
	defer c.queued.Raise()
	return a.archive.Write(ctx, func(tx *snapshot.Tx) error { return a.tell(tx, c.Name, n, gone) })
}

func (a *Alerter) audience(ctx context.Context, w Webhook) (audience, error) {
	told, toldErr := a.archive.Told(ctx, w.Name)
	summarised, err := a.archive.Summarised(ctx, w.Name)
	open := make(map[string]bool, len(told))
	for _, t := range told {
		open[t.Finding] = t.Open
	}
	return audience{minSeverity: w.minSeverity, open: open, summarised: summarised}, errors.Join(toldErr, err)
}

// withdrawn returns a finding that is gone, as the webhook last heard of it.
func (a *Alerter) withdrawn(ctx context.Context, webhook, id string) audit.Finding {
	f := audit.Finding{ID: id}
	body, err := a.archive.ToldBody(ctx, webhook, id)
	if err == nil {
		err = json.Unmarshal(body, &f)
	}
	if err != nil {
		a.log.Warn("a withdrawn finding is reported by its id alone", "webhook", webhook, "id", id, "reason", err)
	}
	f.Status = Withdrawn
	return f
}

// tell queues the news, and notes that it has been told.
func (a *Alerter) tell(tx *snapshot.Tx, webhook string, n news, gone []string) (err error) {
	check := func(e error) { err = errors.Join(err, e) }
	encode := func(v any) []byte {
		body, err := json.Marshal(v)
		check(err)
		return body
	}
	queue := func(finding string, e Event) {
		e.ID, e.Time, e.Host = newID(), time.Now().UTC(), a.host
		check(tx.QueueAlert(snapshot.Alert{Webhook: webhook, Finding: finding, Body: encode(e)}))
	}

	var sources []string
	for _, source := range n.summarised {
		if check(tx.PutSummarised(webhook, source)); source.Name != "" {
			sources = append(sources, source.Name)
		}
	}
	if len(n.past) > 0 {
		queue("", Event{Type: Summarised, Summary: summarise(sources, n.past)})
	}
	for _, f := range n.opened {
		queue(f.ID, Event{Type: Opened, Finding: &f})
	}
	for _, f := range n.closed {
		queue(f.ID, Event{Type: Resolved, Finding: &f})
	}
	for _, f := range slices.Concat(n.past, n.opened, n.closed, n.unsaid) {
		if f.Status == audit.Open {
			check(tx.ToldOpen(webhook, f.ID, encode(f)))
		} else {
			check(tx.ToldClosed(webhook, f.ID))
		}
	}
	for _, id := range gone {
		check(tx.ForgetTold(webhook, id))
	}
	return err
}
