package s3

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"
)

func TestPatienceEndsOnlyWhenNothingMoves(t *testing.T) {
	for pause, wantErr := range map[time.Duration]bool{patience / 3: false, 2 * patience: true} {
		synctest.Test(t, func(t *testing.T) {
			ours, theirs := net.Pipe()
			done := make(chan struct{})
			go func() {
				defer close(done)
				defer theirs.Close()
				r, err := http.ReadRequest(bufio.NewReader(theirs))
				for ; err == nil; _, err = io.CopyN(io.Discard, r.Body, 64<<10) {
					time.Sleep(pause)
				}
				_, _ = io.WriteString(theirs, "HTTP/1.1 204 No Content\r\n\r\n")
			}()
			client := newHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
				t.DialContext = func(context.Context, string, string) (net.Conn, error) { return ours, nil }
			}))
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodPut, "http://127.0.0.1/", bytes.NewReader(make([]byte, 1<<20)))
			response, err := client.Do(request)
			if err == nil {
				err = response.Body.Close()
			}
			if (err != nil) != wantErr {
				t.Errorf("with pauses of %v: got %v", pause, err)
			}
			<-done
		})
	}
}

func TestUnknownHostIsNamed(t *testing.T) {
	err := explain(&smithy.OperationError{Err: &net.OpError{Op: "dial", Err: &net.DNSError{Name: "minio.example", Err: "no such host"}}})
	if got := err.Error(); got != "cannot find minio.example: no such host; check the endpoint and the region" {
		t.Error(got)
	}
}
