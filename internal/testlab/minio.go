package testlab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// The region and root credentials of every lab server.
const (
	Region    = "us-east-1"
	AccessKey = "labaccesskey"
	SecretKey = "labsecretkey123"
)

// MinIO is a running S3 server on loopback.
type MinIO struct {
	*Process
	Endpoint string // a URL
	Client   *s3.Client
}

// StartMinIO starts the minio on PATH, empty and on a free port, and returns
// once it serves requests. Its data stays in the lab's directory.
func (l Lab) StartMinIO(ctx context.Context) (*MinIO, error) {
	dir, err := os.MkdirTemp(l.Dir, "minio")
	if err != nil {
		return nil, err
	}
	address, err := freeAddress(ctx)
	if err != nil {
		return nil, err
	}
	cmd := l.With("MINIO_ROOT_USER="+AccessKey, "MINIO_ROOT_PASSWORD="+SecretKey, "MINIO_BROWSER=off").Command(ctx,
		"minio", "server", filepath.Join(dir, "data"), "--address", address, "--certs-dir", filepath.Join(dir, "certs"), "--quiet")
	process, err := start(cmd, io.Discard)
	if err != nil {
		return nil, err
	}
	m := &MinIO{Process: process, Endpoint: "http://" + address}
	m.Client = newClient(m.Endpoint)

	ready, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := m.await(ready, func() bool { return m.healthy(ready) }); err != nil {
		return nil, errors.Join(fmt.Errorf("wait for MinIO: %w", err), m.Kill())
	}
	return m, nil
}

// Env returns the variables that point an AWS client at the server, whatever
// service it asks for.
func (m *MinIO) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + m.Endpoint,
		"AWS_ENDPOINT_URL_S3=" + m.Endpoint,
		"AWS_REGION=" + Region,
		"AWS_ACCESS_KEY_ID=" + AccessKey,
		"AWS_SECRET_ACCESS_KEY=" + SecretKey,
	}
}

// MakeBucket creates a bucket that keeps only the latest version of an object.
func (m *MinIO) MakeBucket(ctx context.Context, name string) error {
	_, err := m.Client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &name})
	return err
}

// MakeVersionedBucket creates a bucket that keeps every version.
func (m *MinIO) MakeVersionedBucket(ctx context.Context, name string) error {
	if err := m.MakeBucket(ctx, name); err != nil {
		return err
	}
	_, err := m.Client.PutBucketVersioning(ctx, &s3.PutBucketVersioningInput{
		Bucket:                  &name,
		VersioningConfiguration: &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled},
	})
	return err
}

func (m *MinIO) healthy(ctx context.Context) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, m.Endpoint+"/minio/health/cluster", http.NoBody)
	if err != nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

// newClient builds a client by hand, so that no profile or variable can send it elsewhere.
func newClient(endpoint string) *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint: aws.String(endpoint),
		UsePathStyle: true,
		Region:       Region,
		Credentials:  credentials.NewStaticCredentialsProvider(AccessKey, SecretKey, ""),
		HTTPClient: awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
			t.MaxIdleConnsPerHost = t.MaxIdleConns // Parallel requests should not have to reconnect.
		}),
	})
}

func freeAddress(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
