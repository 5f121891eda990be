package alert

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"
)

// sign adds the headers of the Standard Webhooks scheme.
func (w Webhook) sign(header http.Header, id string, body []byte) {
	now := strconv.FormatInt(time.Now().Unix(), 10)
	header.Set("Webhook-Id", id)
	header.Set("Webhook-Timestamp", now)
	if w.key != nil {
		mac := hmac.New(sha256.New, w.key)
		fmt.Fprintf(mac, "%s.%s.%s", id, now, body)
		header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
}

// client follows no redirect: we call nobody but those we were given.
var client = &http.Client{
	Timeout:       15 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// send makes one attempt. Its errors hold nothing of the URL, or of the reply,
// which may repeat the URL.
func (w Webhook) send(ctx context.Context, e Event) error {
	body, err := json.Marshal(w.format(e))
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return anonymous(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "tfblackbox")
	w.sign(request.Header, e.ID, body)
	reply, err := client.Do(request)
	if err != nil {
		return anonymous(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 != 2 {
		seconds, _ := strconv.ParseUint(reply.Header.Get("Retry-After"), 10, 16) // Zero leaves the pause to us.
		return &refusal{status: reply.StatusCode, retryAfter: time.Duration(seconds) * time.Second}
	}
	_, _ = io.CopyN(io.Discard, reply.Body, 4096) // only so that the connection is used again
	return nil
}

// anonymous says why a request failed, without the host that err names.
func anonymous(err error) error {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("its host name cannot be resolved")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("its certificate is not valid or not trusted; SSL_CERT_FILE names another authority")
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return errors.New("it did not answer in time")
	}
	return errors.New("it gave no valid answer; check the URL's scheme and port")
}

// refusal is an answer other than success.
type refusal struct {
	status     int
	retryAfter time.Duration
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("it answered %d %s", r.status, http.StatusText(r.status))
	if r.status/100 == 3 {
		text += "; redirects are not followed, so configure the final URL"
	}
	return text
}

// busy reports whether any other alert would have been refused as well.
func (r *refusal) busy() bool {
	return r.status == http.StatusTooManyRequests || r.status >= http.StatusBadGateway
}
