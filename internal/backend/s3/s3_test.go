package s3_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/backend/s3"
)

const key = "app/terraform.tfstate"

var denied = bt.Refuse(http.StatusForbidden, "AccessDenied")

func TestMain(m *testing.M) { bt.Main(m) }

func TestConformance(t *testing.T) {
	t.Run("unversioned", func(t *testing.T) { bt.Run(t, func(t testing.TB) bt.Store { return bt.NewBucket(t) }) })
	t.Run("versioned", func(t *testing.T) { bt.Run(t, func(t testing.TB) bt.Store { return bt.NewVersionedBucket(t) }) })
}

func open(t *testing.T, bucket *bt.Bucket) *s3.Backend {
	b, err := s3.New(t.Context(), bucket.Name(""), bucket.Options)
	bt.Must(t, err)
	return b
}

func TestPrefixIncludesItsWorkspaces(t *testing.T) {
	for _, workspaces := range []string{"env:", "teams/spaces", "app/spaces"} {
		bucket := bt.NewBucket(t)
		bucket.Options.WorkspacePrefix = workspaces
		blue := workspaces + "/blue/" + key
		for _, key := range []string{key, blue, workspaces + "/blue/db/terraform.tfstate"} {
			bucket.Put(key, bt.State(1))
		}
		bt.WantListed(t, bucket, bucket.Backend(key), key, blue)
	}
}

func TestHiddenWorkspacesAreNoError(t *testing.T) {
	bucket := bt.NewBucket(t)
	bucket.Put(key, bt.State(1))
	bucket.Inject(denied.When(func(r *http.Request) bool { return r.FormValue("prefix") == "env:/" }))
	bt.WantListed(t, bucket, bucket.Backend("app"), key)
}

func TestEncodedKeysAreDecoded(t *testing.T) {
	bucket := bt.NewBucket(t)
	bucket.Put("%C3%A9+%2B", bt.State(1))
	bucket.Inject(bt.Rewrite(`</Name>`, `</Name><EncodingType>url</EncodingType>`))
	bt.WantListed(t, bucket, bucket.Backend(""), "é +")
}

func TestListingThatDoesNotAdvanceFails(t *testing.T) {
	bucket := bt.NewBucket(t)
	bucket.Inject(bt.Rewrite(`<IsTruncated>false`, `<NextContinuationToken>YQ==</NextContinuationToken><IsTruncated>true`))
	if err := bt.ListError(t.Context(), bucket.Backend("")); !strings.Contains(fmt.Sprint(err), "does not advance") {
		t.Errorf("got %v, want the paging to be blamed", err)
	}
}

// histories draws each history, with v for a version and x for a delete marker.
func histories(t *testing.T, b *s3.Backend, name string) (drawn []string) {
	for h, err := range b.Histories(t.Context(), name, time.Time{}) {
		bt.Must(t, err)
		var marks []byte
		for _, v := range h.Versions {
			marks = append(marks, map[bool]byte{false: 'v', true: 'x'}[v.Deleted])
		}
		drawn = append(drawn, fmt.Sprintf("%s lock=%t %s", h.Name, h.OfLock, marks))
	}
	return drawn
}

func TestHistoriesAreInOrder(t *testing.T) {
	for name, c := range map[string]struct {
		tick  time.Duration
		fault bt.Fault
	}{
		"one page":       {time.Second, nil},
		"many pages":     {time.Second, bt.SmallPages},
		"one clock tick": {0, nil},
	} {
		t.Run(name, func(t *testing.T) {
			bucket := bt.NewVersionedBucket(t)
			bucket.SetTick(c.tick)
			bucket.Inject(c.fault)
			for serial := range 3 {
				unlock := bucket.Lock(key, "ann")
				bucket.Put(key, bt.State(serial))
				unlock()
			}
			bucket.Delete(key)
			b, state := open(t, bucket), bucket.Name(key)
			want := []string{state + " lock=false vvvx", state + " lock=true vxvxvx"}
			bt.Equal(t, "all histories", histories(t, b, ""), want)
			bt.Equal(t, "one state's", histories(t, b, state), want)
		})
	}
}

func TestReplacedNullVersionIsNotPassedOff(t *testing.T) {
	bucket := bt.NewVersionedBucket(t)
	bucket.SetVersioning("Suspended")
	bucket.Put(key, bt.State(1))
	b := open(t, bucket)
	var listed []backend.Version
	for h, err := range b.Histories(t.Context(), "", time.Time{}) {
		bt.Must(t, err)
		listed = append(listed, h.Versions...)
	}
	got, err := bt.Content(b.OpenVersion(t.Context(), bucket.Name(key), listed[0]))
	bt.Must(t, err)
	bt.Equal(t, "content", got, bt.State(1))
	bucket.Put(key, bt.State(2))
	if _, err := bt.Content(b.OpenVersion(t.Context(), bucket.Name(key), listed[0])); !errors.Is(err, backend.ErrChanged) {
		t.Errorf("got %v, want ErrChanged", err)
	}
}

func TestFollowsTheBucketToItsRegion(t *testing.T) {
	bucket := bt.NewBucket(t)
	bucket.Put(key, bt.State(1))
	bucket.Inject(bt.Fault(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
		bt.Refuse(http.StatusBadRequest, "AuthorizationHeaderMalformed")(w, r, server)
	}).When(unsignedBy("/eu-north-1/")))
	bt.WantListed(t, bucket, bucket.Backend(""), key)
}

func unsignedBy(credential string) func(*http.Request) bool {
	return func(r *http.Request) bool { return !strings.Contains(r.Header.Get("Authorization"), credential) }
}

func TestAssumedRole(t *testing.T) {
	const role = "arn:aws:iam::123456789012:role/recorder"
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("RoleArn") != role || r.FormValue("ExternalId") != "ours" {
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprint(w, `<ErrorResponse><Error><Code>AccessDenied</Code><Message>no</Message></Error></ErrorResponse>`)
			return
		}
		fmt.Fprint(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ASSUMED</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
			<SessionToken>t</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`)
	}))
	defer sts.Close()
	t.Setenv("AWS_ENDPOINT_URL_STS", sts.URL)
	bucket := bt.NewBucket(t)
	bucket.Put(key, bt.State(1))
	bucket.Inject(denied.When(unsignedBy("Credential=ASSUMED/")))

	bucket.Options.RoleARN, bucket.Options.ExternalID = role, "ours"
	bt.WantListed(t, bucket, bucket.Backend(""), key)

	// A refusal by STS must not pass for one by the bucket.
	bucket.Options.ExternalID = "theirs"
	if _, err := open(t, bucket).Versioning(t.Context()); !strings.HasPrefix(fmt.Sprint(err), "AssumeRole: AccessDenied") {
		t.Errorf("got %v, want the role to be blamed", err)
	}
	sts.Close()
	if err := bt.ListError(t.Context(), bucket.Backend("")); !strings.HasPrefix(fmt.Sprint(err), "cannot reach "+sts.Listener.Addr().String()) {
		t.Errorf("got %v, want STS to be named", err)
	}
}

func TestEndpoints(t *testing.T) {
	for endpoint, want := range map[string]string{
		"https://s3.eu-north-1.amazonaws.com": "", "https://MinIO.example:443/": "minio.example", "http://127.0.0.1:9000": "127.0.0.1:9000",
		"https://minio-1.elb.eu-north-1.amazonaws.com": "minio-1.elb.eu-north-1.amazonaws.com",
	} {
		parsed, err := s3.ParseEndpoint(endpoint)
		bt.Must(t, err)
		bt.Equal(t, "store of "+endpoint, s3.StoreOf(parsed), want)
	}
	for _, endpoint := range []string{"hunter2:9000", "https://ann:hunter2@minio.example", "ftp://hunter2"} {
		if _, err := s3.ParseEndpoint(endpoint); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v, want an error that does not quote it", endpoint, err)
		}
	}
}
