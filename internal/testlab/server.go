package testlab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

const loopback = "127.0.0.1"

// The region and root credentials of every lab server.
const (
	Region    = "us-east-1"
	AccessKey = "labaccesskey"
	SecretKey = "labsecretkey123"
)

// Server is a running S3 server on loopback. Its data stays in the lab's directory.
type Server struct {
	*Process
	Endpoint string // a URL
	Client   *s3.Client
}

// StartMinIO starts the minio on PATH, empty and on a free port, and returns
// once it serves requests.
func (l Lab) StartMinIO(ctx context.Context) (*Server, error) {
	dir, ports, err := l.serverRoom(ctx, 1)
	if err != nil {
		return nil, err
	}
	cmd := l.With("MINIO_ROOT_USER="+AccessKey, "MINIO_ROOT_PASSWORD="+SecretKey, "MINIO_BROWSER=off").Command(ctx,
		"minio", "server", filepath.Join(dir, "data"), "--address", loopback+":"+ports[0], "--certs-dir", filepath.Join(dir, "certs"), "--quiet")
	return serve(ctx, cmd, ports[0], (*Server).healthy)
}

// RestartMinIO starts a MinIO that has ended again, with its data and its port.
func (s *Server) RestartMinIO(ctx context.Context) error {
	cmd := Lab{Dir: s.cmd.Dir, Env: s.cmd.Env}.Command(ctx, s.cmd.Path, s.cmd.Args[1:]...)
	again, err := serve(ctx, cmd, s.Endpoint[strings.LastIndex(s.Endpoint, ":")+1:], (*Server).healthy)
	if err == nil {
		s.Process = again.Process
	}
	return err
}

// StartSeaweedFS starts the weed on PATH, and returns once it takes writes to
// one versioned bucket. A second bucket would stall while volumes are made.
func (l Lab) StartSeaweedFS(ctx context.Context, bucket string) (*Server, error) {
	services := []string{"s3", "master", "volume", "filer"}
	dir, ports, err := l.serverRoom(ctx, 2*len(services))
	if err != nil {
		return nil, err
	}
	args := []string{
		"server", "-dir=.", "-ip=" + loopback, "-ip.bind=" + loopback, "-master.telemetry=false", "-master.peers=none",
		"-s3", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-volume.max=200", "-volume.preStopSeconds=0",
		"-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", // relative, as a socket's path must be short
	}
	for i, service := range services {
		args = append(args, "-"+service+".port="+ports[2*i], "-"+service+".port.grpc="+ports[2*i+1])
	}
	cmd := l.With("AWS_ACCESS_KEY_ID="+AccessKey, "AWS_SECRET_ACCESS_KEY="+SecretKey).Command(ctx, "weed", args...)
	cmd.Dir = dir
	return serve(ctx, cmd, ports[0], func(s *Server, ctx context.Context) bool {
		_ = s.MakeBucket(ctx, bucket) // An earlier attempt may have made it.
		return s.Put(ctx, bucket, "ready", []byte("ready")) == nil && s.keepVersions(ctx, bucket) == nil
	})
}

// serverRoom returns a new directory and n distinct free ports.
func (l Lab) serverRoom(ctx context.Context, n int) (dir string, ports []string, err error) {
	for range n {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", loopback+":0")
		if err != nil {
			return "", nil, err
		}
		defer listener.Close()
		ports = append(ports, strings.TrimPrefix(listener.Addr().String(), loopback+":"))
	}
	dir, err = os.MkdirTemp(l.Dir, "server")
	return dir, ports, err
}

func serve(ctx context.Context, cmd *exec.Cmd, port string, ready func(*Server, context.Context) bool) (*Server, error) {
	process, err := start(cmd, io.Discard)
	if err != nil {
		return nil, err
	}
	endpoint := "http://" + loopback + ":" + port
	s := &Server{Process: process, Endpoint: endpoint, Client: newClient(endpoint)}

	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	if err := s.await(ctx, func() bool { return ready(s, ctx) }); err != nil {
		return nil, errors.Join(fmt.Errorf("wait for %s: %w", cmd.Path, err), s.Kill())
	}
	return s, nil
}

// Env returns the variables that point an AWS client at the server, whatever
// service it asks for.
func (s *Server) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.Endpoint,
		"AWS_ENDPOINT_URL_S3=" + s.Endpoint,
		"AWS_REGION=" + Region,
		"AWS_ACCESS_KEY_ID=" + AccessKey,
		"AWS_SECRET_ACCESS_KEY=" + SecretKey,
	}
}

// MakeBucket creates a bucket that keeps only the latest version of an object.
func (s *Server) MakeBucket(ctx context.Context, name string) error {
	_, err := s.Client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &name})
	return err
}

// MakeVersionedBucket creates a bucket that keeps every version.
func (s *Server) MakeVersionedBucket(ctx context.Context, name string) error {
	if err := s.MakeBucket(ctx, name); err != nil {
		return err
	}
	return s.keepVersions(ctx, name)
}

// Put writes an object.
func (s *Server) Put(ctx context.Context, bucket, key string, content []byte) error {
	_, err := s.Client.PutObject(ctx, &s3.PutObjectInput{Bucket: &bucket, Key: &key, Body: bytes.NewReader(content)})
	return err
}

// Delete deletes an object, leaving a marker where versions are kept.
func (s *Server) Delete(ctx context.Context, bucket, key string) error {
	_, err := s.Client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &bucket, Key: &key})
	return err
}

func (s *Server) keepVersions(ctx context.Context, name string) error {
	_, err := s.Client.PutBucketVersioning(ctx, &s3.PutBucketVersioningInput{
		Bucket:                  &name,
		VersioningConfiguration: &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled},
	})
	return err
}

func (s *Server) healthy(ctx context.Context) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.Endpoint+"/minio/health/cluster", http.NoBody)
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

// Through returns the server as it is reached by way of a proxy.
func (s *Server) Through(proxy string) *Server {
	return &Server{Process: s.Process, Endpoint: proxy, Client: newClient(proxy)}
}
