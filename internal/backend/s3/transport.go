package s3

import (
	"context"
	"net"
	"net/http"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
)

// patience is how long a connection may carry nothing, in either direction.
const patience = 30 * time.Second

func newHTTPClient(base *awshttp.BuildableClient) *awshttp.BuildableClient {
	return base.WithReadTimeout(patience).WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConnsPerHost = 64
		dial := t.DialContext
		t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return patientConn{conn}, nil
		}
	})
}

// patientConn restarts the wait for a reply whenever it sends. The SDK counts
// from the end of the last reply, which would cut off every long upload.
type patientConn struct{ net.Conn }

func (c patientConn) Write(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}
