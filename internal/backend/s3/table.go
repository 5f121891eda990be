package s3

import (
	"context"
	"crypto/md5" //nolint:gosec // Terraform's digest is an MD5.
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Table is the DynamoDB table in which Terraform keeps a bucket's locks, and for
// each state the digest that it checks the object against.
type Table struct {
	name   *string
	source *Backend
	client *dynamodb.Client
}

const digestSuffix = "-md5"

type item = map[string]types.AttributeValue

// Table returns the source's table, or nil if it has none.
func (b *Backend) Table() (*Table, error) { return b.table(b.locking) }

func (b *Backend) table(l Locking) (*Table, error) {
	if l.Table == "" || l.Unreachable != nil {
		return nil, l.Unreachable
	}
	return &Table{&l.Table, b, dynamodb.NewFromConfig(b.config, func(o *dynamodb.Options) {
		if o.Region = b.client.Load().Options().Region; l.Endpoint != "" {
			o.BaseEndpoint = &l.Endpoint
		}
	})}, nil
}

// EnvironmentEndpoints returns the custom endpoints that the AWS variables and
// files give S3 and DynamoDB.
func EnvironmentEndpoints(ctx context.Context) []string {
	cfg, err := loadConfig(ctx, Options{})
	if err != nil {
		return nil
	}
	return []string{aws.ToString(s3.NewFromConfig(cfg).Options().BaseEndpoint), aws.ToString(dynamodb.NewFromConfig(cfg).Options().BaseEndpoint)}
}

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func textOf(value types.AttributeValue) string {
	if s, ok := value.(*types.AttributeValueMemberS); ok {
		return s.Value
	}
	return ""
}

func itemKey(state, suffix string) item {
	return item{"LockID": text(strings.TrimPrefix(state, Scheme) + suffix)}
}

func (t *Table) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("DynamoDB table %s: %w", *t.name, explain(err))
}

func (t *Table) get(ctx context.Context, key item) (item, error) {
	out, err := t.client.GetItem(ctx, &dynamodb.GetItemInput{TableName: t.name, Key: key, ConsistentRead: new(true)})
	if err != nil {
		return nil, t.explain(err)
	}
	return out.Item, nil
}

func lockOf(found item) *backend.Lock {
	if len(found) == 0 {
		return nil
	}
	raw := textOf(found["Info"])
	info, ok := tfstate.ParseLockInfo([]byte(raw))
	return &backend.Lock{LockInfo: info, Kind: backend.TableLock, Key: fmt.Sprintf("%.8x", sha256.Sum256([]byte(raw))), Acquired: info.Created, Malformed: !ok}
}

// Lock returns the lock on a state, or nil.
func (t *Table) Lock(ctx context.Context, state string) (*backend.Lock, error) {
	found, err := t.get(ctx, itemKey(state, ""))
	return lockOf(found), err
}

// Contents returns the locks on the source's states, and their digests by name.
// Terraform itself needs no permission to scan the table. Without that, it looks
// up the source's own name and the known states.
func (t *Table) Contents(ctx context.Context, known ...string) (locks []backend.LockedState, digests map[string]string, err error) {
	digests = map[string]string{}
	for pages := dynamodb.NewScanPaginator(t.client, &dynamodb.ScanInput{TableName: t.name, ConsistentRead: new(true)}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if HasCode(err, "AccessDeniedException") {
			return t.Items(ctx, slices.Compact(slices.Sorted(slices.Values(append(known, t.source.Location().Name))))...)
		} else if err != nil {
			return nil, nil, t.explain(err)
		}
		for _, found := range page.Items {
			name := Scheme + textOf(found["LockID"])
			if state, ok := strings.CutSuffix(name, digestSuffix); ok && found["Digest"] != nil {
				digests[state] = textOf(found["Digest"])
			} else if t.source.Covers(name) {
				locks = append(locks, backend.LockedState{Location: backend.Location{Store: t.source.store, Name: name}, Lock: lockOf(found)})
			}
		}
	}
	return locks, digests, nil
}

// Items is Contents for some states.
func (t *Table) Items(ctx context.Context, states ...string) (locks []backend.LockedState, digests map[string]string, err error) {
	digests = map[string]string{}
	for _, name := range states {
		digest, err := t.get(ctx, itemKey(name, digestSuffix))
		if err != nil {
			return nil, nil, err
		}
		digests[name] = textOf(digest["Digest"])
		if lock, err := t.Lock(ctx, name); err != nil {
			return nil, nil, err
		} else if lock != nil {
			locks = append(locks, backend.LockedState{Location: backend.Location{Store: t.source.store, Name: name}, Lock: lock})
		}
	}
	return locks, digests, nil
}

// Digest returns what the table should hold for a state with this content.
func Digest(data []byte) string {
	sum := md5.Sum(data) //nolint:gosec // See the import.
	return hex.EncodeToString(sum[:])
}

func (t *Table) acquire(ctx context.Context, state string, info tfstate.LockInfo) (refused bool, err error) {
	lock := itemKey(state, "")
	lock["Info"] = text(string(info.JSON()))
	_, err = t.client.PutItem(ctx, &dynamodb.PutItemInput{TableName: t.name, Item: lock, ConditionExpression: new("attribute_not_exists(LockID)")})
	return HasCode(err, "ConditionalCheckFailedException"), t.explain(err)
}

// remove deletes the lock if it is one that matches, in one step with the check.
func (t *Table) remove(ctx context.Context, state string, matches func(*backend.Lock) bool) error {
	found, err := t.get(ctx, itemKey(state, ""))
	if err != nil {
		return err
	}
	if lock := lockOf(found); lock == nil || !matches(lock) {
		return backend.ErrChanged
	}
	in := &dynamodb.DeleteItemInput{TableName: t.name, Key: itemKey(state, ""), ConditionExpression: new("attribute_not_exists(Info)")}
	if info := found["Info"]; info != nil {
		in.ConditionExpression, in.ExpressionAttributeValues = new("Info = :info"), item{":info": info}
	}
	if _, err = t.client.DeleteItem(ctx, in); HasCode(err, "ConditionalCheckFailedException") {
		return backend.ErrChanged
	}
	return t.explain(err)
}

// setDigest removes the digest if data is empty. Terraform then checks nothing.
func (t *Table) setDigest(ctx context.Context, state string, data []byte) (err error) {
	digest := itemKey(state, digestSuffix)
	if len(data) == 0 {
		_, err = t.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{TableName: t.name, Key: digest})
	} else {
		digest["Digest"] = text(Digest(data))
		_, err = t.client.PutItem(ctx, &dynamodb.PutItemInput{TableName: t.name, Item: digest})
	}
	return t.explain(err)
}
