package s3

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

const (
	relistenAfter = 5 * time.Second
	// A stream is signed once, when it starts; renewing it keeps up with
	// credentials that expire.
	maxListen = 15 * time.Minute
)

// Notify implements backend.Notifier with MinIO's bucket notifications. Other
// servers send no hints, which is no fault: polling finds everything.
func (b *Backend) Notify(ctx context.Context, l backend.Listener) (wait func()) {
	var running sync.WaitGroup
	if b.endpoint != nil && b.store != "" {
		running.Go(func() {
			for b.listen(ctx, l) {
				select {
				case <-ctx.Done():
					return
				case <-time.After(relistenAfter):
				}
			}
		})
	}
	return running.Wait
}

// listen relays notifications until they stop, and reports whether it is worth
// trying again.
func (b *Backend) listen(ctx context.Context, l backend.Listener) bool {
	out, err := call(ctx, b.Bucket, (*s3.Client).ListObjectsV2, &s3.ListObjectsV2Input{Bucket: &b.bucket, Prefix: &b.prefix, MaxKeys: new(int32(1))})
	if err != nil {
		return true
	}
	if !strings.HasPrefix(serverName(out.ResultMetadata), "MinIO") {
		return false
	}
	// The SDK's credentials, because minio-go's own chain ignores AWS_EC2_METADATA_DISABLED.
	keys, err := b.config.Credentials.Retrieve(ctx)
	if err != nil {
		return true
	}
	client, err := minio.New(b.endpoint.Host, &minio.Options{
		Creds:  credentials.NewStaticV4(keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken),
		Secure: b.endpoint.Scheme == "https", Region: b.client.Load().Options().Region, BucketLookup: minio.BucketLookupPath,
		Transport: connectHook{b.config.HTTPClient, l.Missed},
	})
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, maxListen)
	defer cancel()
	for info := range client.ListenBucketNotification(ctx, b.bucket, "", "", []string{"s3:ObjectCreated:*", "s3:ObjectRemoved:*"}) {
		if info.Err != nil {
			return minio.ToErrorResponse(info.Err).StatusCode != http.StatusForbidden
		}
		for _, record := range info.Records {
			// Unlike AWS's events, these do not encode the key.
			if name := b.name(strings.TrimSuffix(record.S3.Object.Key, LockSuffix)); b.Covers(name) {
				l.Changed(name)
			}
		}
	}
	return true
}

// connectHook sends requests through the SDK's HTTP client, with its proxy and
// certificates, and says when a stream starts: nothing before that is replayed.
type connectHook struct {
	client    s3.HTTPClient
	connected func()
}

func (h connectHook) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := h.client.Do(request)
	if err == nil && response.StatusCode == http.StatusOK {
		h.connected()
	}
	return response, err
}
