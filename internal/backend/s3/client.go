package s3

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Options says how to reach a bucket. What is empty comes from the standard AWS
// variables and files.
type Options struct {
	Endpoint   string
	Region     string
	Profile    string
	RoleARN    string // a role to assume
	ExternalID string

	WorkspacePrefix string // the backend's workspace_key_prefix
	Locking         Locking
	Storage         Storage
}

// Bucket is the connection to one bucket.
type Bucket struct {
	bucket   string
	endpoint *url.URL // nil for AWS's own
	store    string
	config   aws.Config
	client   atomic.Pointer[s3.Client]
}

// Connect prepares a client for a bucket. It contacts nobody.
func Connect(ctx context.Context, bucket string, opts Options) (*Bucket, error) {
	if bucket == "" {
		return nil, errors.New("no bucket is named; write s3://bucket or s3://bucket/prefix")
	}
	cfg, err := loadConfig(ctx, opts)
	if err != nil {
		return nil, err
	}
	client := s3.NewFromConfig(cfg, func(o *s3.Options) {
		if opts.Endpoint != "" {
			o.BaseEndpoint = &opts.Endpoint
		}
		o.UsePathStyle = o.BaseEndpoint != nil
		o.DisableLogOutputChecksumValidationSkipped = true
	})
	b := &Bucket{bucket: bucket, config: cfg}
	b.client.Store(client)
	if endpoint := client.Options().BaseEndpoint; endpoint != nil {
		if b.endpoint, err = ParseEndpoint(*endpoint); err != nil {
			return nil, err
		}
		b.store = StoreOf(b.endpoint)
	}
	return b, nil
}

// ParseEndpoint checks an endpoint. Its error does not quote it, as it may hold
// a password.
func ParseEndpoint(endpoint string) (*url.URL, error) {
	u, err := url.Parse(endpoint)
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the endpoint must look like https://host:port, with no user or password")
	}
	return u, nil
}

// rented matches the names that AWS gives to its customers' own servers.
var rented = regexp.MustCompile(`\.(elb|compute|compute-1|execute-api)\.([^.]+\.)?amazonaws\.com$`)

// StoreOf returns the backend.Location store of the buckets at an endpoint. All
// of AWS's endpoints lead to the same buckets.
func StoreOf(endpoint *url.URL) string {
	if host := endpoint.Hostname(); strings.HasSuffix(host, ".amazonaws.com") && !rented.MatchString(host) {
		return ""
	}
	return strings.ToLower(strings.TrimSuffix(endpoint.Host, map[string]string{"http": ":80", "https": ":443"}[endpoint.Scheme]))
}

func loadConfig(ctx context.Context, opts Options) (aws.Config, error) {
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithRegion(opts.Region),
		config.WithSharedConfigProfile(opts.Profile),
		config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(newHTTPClient(awshttp.NewBuildableClient())))
	if err != nil {
		return cfg, fmt.Errorf("read the AWS configuration: %w", err)
	}
	attempts := cmp.Or(cfg.RetryMaxAttempts, defaultAttempts)
	cfg.RetryMaxAttempts, cfg.Retryer = 0, func() aws.Retryer { return newRetryer(attempts) }
	cfg.Region = cmp.Or(cfg.Region, "us-east-1") // AWS corrects a wrong one, and the others take any
	if opts.RoleARN != "" {
		cfg.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), opts.RoleARN, func(o *stscreds.AssumeRoleOptions) {
			if o.RoleSessionName = "tfblackbox"; opts.ExternalID != "" {
				o.ExternalID = &opts.ExternalID
			}
		}))
	}
	return cfg, nil
}

const defaultAttempts = 5

func newRetryer(attempts int) aws.Retryer {
	standard := retry.NewStandard(func(o *retry.StandardOptions) {
		// A first copy is thousands of requests. A server that throttles it
		// must slow it down, not use up a quota of retries.
		o.MaxAttempts, o.RateLimiter = attempts, ratelimit.None
		o.Backoff = retry.NewExponentialJitterBackoff(2 * time.Second)
	})
	// It leaves open whether the condition holds, and AWS asks for another try.
	return retry.AddWithErrorCodes(standard, conflict)
}

// call makes a request. If the bucket is in another region, it goes there, and
// so do all later ones.
func call[In, Out any](
	ctx context.Context, b *Bucket, method func(*s3.Client, context.Context, In, ...func(*s3.Options)) (Out, error), in In,
) (Out, error) {
	client := b.client.Load()
	out, err := method(client, ctx, in)
	if response := responseOf(err); response != nil {
		if region := response.Header.Get("X-Amz-Bucket-Region"); region != "" && region != client.Options().Region {
			client = s3.New(client.Options(), func(o *s3.Options) { o.Region = region })
			b.client.Store(client)
			out, err = method(client, ctx, in)
		}
	}
	return out, explain(err)
}

// put gives each request a body of its own, since call may make a second.
func (b *Bucket) put(ctx context.Context, in s3.PutObjectInput, data []byte) error {
	_, err := call(ctx, b, func(c *s3.Client, ctx context.Context, in s3.PutObjectInput, _ ...func(*s3.Options)) (*s3.PutObjectOutput, error) {
		in.Body = bytes.NewReader(data)
		return c.PutObject(ctx, &in)
	}, in)
	return err
}

// serverName returns what the server behind a reply calls itself.
func serverName(reply middleware.Metadata) string {
	if response, ok := awsmiddleware.GetRawResponse(reply).(*smithyhttp.Response); ok {
		return response.Header.Get("Server")
	}
	return ""
}

// Store returns the bucket's backend.Location store.
func (b *Bucket) Store() string { return b.store }
