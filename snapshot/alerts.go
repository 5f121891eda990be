package snapshot

import (
	"context"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// Alert is a message that waits for a webhook to take it.
type Alert struct {
	Webhook string
	Finding string // empty for a summary
	Body    []byte

	seq int64
}

func alertBinding(webhook, finding string) message { return message{}.text("alert", webhook, finding) }

// QueueAlert adds an alert to its webhook's queue.
func (tx *Tx) QueueAlert(a Alert) error {
	return tx.exec(`INSERT INTO alerts (webhook, finding, queued, sealed) VALUES (?, ?, ?, ?)`,
		a.Webhook, a.Finding, time.Now().UnixNano(), tx.archive.keys.sealNote(a.Body, alertBinding(a.Webhook, a.Finding)))
}

// NextAlert returns the alert to send now, or nil. That is the oldest, except
// that one which was put back holds up only those about the same finding. One
// that cannot be read is returned with the error, so that it can be put back.
func (a *Archive) NextAlert(ctx context.Context, webhook string) (*Alert, error) {
	alert, err := first(ctx, a.reader, func(a *Alert) []any { return []any{&a.seq, &a.Webhook, &a.Finding, &a.Body} }, `
		SELECT seq, webhook, finding, sealed FROM alerts a WHERE webhook = ?1
		AND (finding = '' OR NOT EXISTS (SELECT 1 FROM alerts WHERE webhook = ?1 AND finding = a.finding AND seq < a.seq))
		ORDER BY put_back, seq`, webhook)
	if alert != nil {
		alert.Body, err = a.keys.openNote(alert.Body, alertBinding(webhook, alert.Finding))
	}
	return alert, err
}

// Delivered takes an alert off its queue.
func (tx *Tx) Delivered(a *Alert) error { return tx.exec(`DELETE FROM alerts WHERE seq = ?`, a.seq) }

// PutBack lets the other alerts go before this one.
func (tx *Tx) PutBack(a *Alert) error {
	return tx.exec(`UPDATE alerts SET put_back = put_back + 1 WHERE seq = ?`, a.seq)
}

// AlertQueue is what waits for one webhook.
type AlertQueue struct {
	Webhook string
	Length  int
	Oldest  time.Time
}

// AlertQueues returns those that are not empty.
func (a *Archive) AlertQueues(ctx context.Context) ([]AlertQueue, error) {
	return all(ctx, a.reader, func(q *AlertQueue) []any { return []any{&q.Webhook, &q.Length, nanos{&q.Oldest}} },
		`SELECT webhook, count(*), min(queued) FROM alerts GROUP BY webhook`)
}

// Told is what a webhook has been told of a finding.
type Told struct {
	Finding string
	Open    bool // so it is yet to hear of the end
}

// Told returns what a webhook has been told.
func (a *Archive) Told(ctx context.Context, webhook string) ([]Told, error) {
	return all(ctx, a.reader, func(t *Told) []any { return []any{&t.Finding, &t.Open} },
		`SELECT finding, sealed IS NOT NULL FROM told WHERE webhook = ? ORDER BY finding`, webhook)
}

// ToldOpen notes that a webhook takes a finding to be open. It keeps the body,
// as the finding may be gone by the time that it ends.
func (tx *Tx) ToldOpen(webhook, finding string, body []byte) error {
	return tx.exec(`REPLACE INTO told (webhook, finding, sealed) VALUES (?, ?, ?)`,
		webhook, finding, tx.archive.keys.sealNote(body, alertBinding(webhook, finding)))
}

// ToldBody returns the body that ToldOpen kept.
func (a *Archive) ToldBody(ctx context.Context, webhook, finding string) ([]byte, error) {
	sealed, err := first(ctx, a.reader, column[[]byte], `SELECT sealed FROM told WHERE webhook = ? AND finding = ?`, webhook, finding)
	if err != nil {
		return nil, err
	}
	return a.keys.openNote(deref(sealed), alertBinding(webhook, finding))
}

// ToldClosed notes that a webhook needs to hear no more of a finding.
func (tx *Tx) ToldClosed(webhook, finding string) error {
	return tx.exec(`REPLACE INTO told (webhook, finding) VALUES (?, ?)`, webhook, finding)
}

// ForgetTold drops what a webhook was told of a finding that is gone.
func (tx *Tx) ForgetTold(webhook, finding string) error {
	return tx.exec(`DELETE FROM told WHERE webhook = ? AND finding = ?`, webhook, finding)
}

// Summarised returns the sources whose past a webhook has had a summary of.
func (a *Archive) Summarised(ctx context.Context, webhook string) ([]backend.Location, error) {
	return all(ctx, a.reader, func(l *backend.Location) []any { return []any{&l.Store, &l.Name} },
		`SELECT store, name FROM summarised WHERE webhook = ?`, webhook)
}

// PutSummarised adds a source to those that Summarised returns.
func (tx *Tx) PutSummarised(webhook string, source backend.Location) error {
	return tx.exec(`REPLACE INTO summarised (webhook, store, name) VALUES (?, ?, ?)`, webhook, source.Store, source.Name)
}

// ForeignWrites returns a number that changes whenever another process writes.
func (a *Archive) ForeignWrites(ctx context.Context) (n int64, err error) {
	err = a.writer.QueryRowContext(context.WithoutCancel(ctx), `PRAGMA data_version`).Scan(&n)
	return n, classify(err)
}
