package workload

import (
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	region = "eu-west-1"

	digits       = "0123456789"
	hexDigits    = digits + "abcdef"
	upper        = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	alphanumeric = upper + "abcdefghijklmnopqrstuvwxyz" + digits
)

var (
	services = []string{"api", "auth", "billing", "cart", "catalog", "edge", "events", "ingest", "ledger", "mail", "media", "orders", "reports", "search", "web", "worker"}
	actions  = []string{"s3:GetObject", "s3:PutObject", "s3:ListBucket", "sqs:SendMessage", "sqs:ReceiveMessage", "kms:Decrypt", "logs:PutLogEvents", "dynamodb:Query", "dynamodb:PutItem", "sns:Publish", "ecr:BatchGetImage", "ssm:GetParameter"}
)

// dice makes up the values of one AWS account.
type dice struct {
	*rand.Rand
	account, vpc string
}

func newDice(seed, stream uint64) *dice {
	d := &dice{Rand: rand.New(rand.NewPCG(seed, stream))} //nolint:gosec // Repeatability is the point.
	d.account, d.vpc = d.text(digits, 12), d.id("vpc")
	return d
}

func pick[T any](d *dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// several calls f from least to most times.
func several[T any](d *dice, least, most int, f func() T) []T {
	values := make([]T, d.between(least, most))
	for i := range values {
		values[i] = f()
	}
	return values
}

func (d *dice) between(least, most int) int { return least + d.IntN(most-least+1) }

func (d *dice) text(alphabet string, length int) string {
	b := make([]byte, length)
	for i := range b {
		b[i] = alphabet[d.IntN(len(alphabet))]
	}
	return string(b)
}

func (d *dice) hex(length int) string { return d.text(hexDigits, length) }

func (d *dice) id(prefix string) string { return prefix + "-0" + d.hex(16) }

func (d *dice) ids(prefix string) []string {
	return several(d, 1, 3, func() string { return d.id(prefix) })
}

func (d *dice) uuid() string {
	return fmt.Sprintf("%s-%s-%s-%s-%s", d.hex(8), d.hex(4), d.hex(4), d.hex(4), d.hex(12))
}

func (d *dice) service() string { return pick(d, services...) }

func (d *dice) zone() string { return region + d.text("abc", 1) }

func (d *dice) ip() string { return fmt.Sprintf("10.%d.%d.%d", d.IntN(256), d.IntN(256), d.IntN(256)) }

func (d *dice) cidr() string { return fmt.Sprintf("10.%d.%d.0/24", d.IntN(256), d.IntN(256)) }

func (d *dice) password() string { return d.text(alphanumeric+"!#%&*-_<>", 24) }

func (d *dice) time() string {
	return time.Unix(1_700_000_000+d.Int64N(60_000_000), 0).UTC().Format(time.RFC3339)
}

func (d *dice) arn(service, resource string) string {
	return "arn:aws:" + service + ":" + region + ":" + d.account + ":" + resource
}

func (d *dice) iamARN(resource string) string { return "arn:aws:iam::" + d.account + ":" + resource }

func (d *dice) roleARN() string { return d.iamARN("role/" + d.service() + "-" + d.hex(8)) }

func (d *dice) keyARN() string { return d.arn("kms", "key/"+d.uuid()) }

// policy returns an IAM policy, which providers keep as JSON inside a string.
func (d *dice) policy() string {
	return string(encode(object{
		"Version": "2012-10-17",
		"Statement": several(d, 1, 4, func() object {
			return object{
				"Effect":   "Allow",
				"Action":   several(d, 1, 4, func() string { return pick(d, actions...) }),
				"Resource": several(d, 1, 2, func() string { return d.arn(pick(d, "sqs", "sns", "logs"), d.service()+"-"+d.hex(8)) }),
			}
		}),
	}))
}

func (d *dice) tags(name string) object {
	return object{
		"Name": name, "Environment": pick(d, "production", "staging"),
		"ManagedBy": "terraform", "Owner": d.service(), "Release": d.hex(7),
	}
}
