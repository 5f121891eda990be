package s3

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// advice says what to try for each error code that has a known remedy.
var advice = map[string]string{ //nolint:gosec // Error codes, not credentials.
	"AccessDenied":              "see the permissions in docs/s3.md",
	"InvalidAccessKeyId":        "check the AWS credentials",
	"SignatureDoesNotMatch":     "check the AWS credentials",
	"ExpiredToken":              "renew the AWS credentials",
	"NoSuchBucket":              "check the bucket's name and the endpoint",
	"InvalidObjectState":        "it is in an archive storage class; restore it in S3 first",
	"ResourceNotFoundException": "check the table's name and the region",
	"SlowDown":                  "the server is throttling requests",
}

// explained is an SDK error without the request ids and layers of wrapping,
// which would also make every repeat of a problem look like a new one.
type explained struct {
	message string
	cause   error
}

func (e *explained) Error() string { return e.message }
func (e *explained) Unwrap() error { return e.cause }

func explain(err error) error {
	operation, ok := errors.AsType[*smithy.OperationError](err)
	if !ok {
		return err
	}
	if strings.Contains(err.Error(), "get identity") {
		return explainCredentials(operation.Err)
	}
	var message string
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		message = strings.TrimSuffix(fmt.Sprintf("%s: %s: %.200s", operation.Operation(), api.ErrorCode(), api.ErrorMessage()), ": ")
		if remedy := advice[api.ErrorCode()]; remedy != "" {
			message = strings.TrimSuffix(message, ".") + "; " + remedy
		}
	} else if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		message = fmt.Sprintf("cannot find %s: %s; check the endpoint and the region", lookup.Name, lookup.Err)
	} else if network, ok := errors.AsType[*net.OpError](err); ok {
		message = fmt.Sprintf("cannot reach %v: %v", network.Addr, network.Err)
	} else {
		return err
	}
	return &explained{message, err}
}

// explainCredentials does not wrap err, so that a refusal by STS cannot pass
// for the bucket's answer.
func explainCredentials(err error) error {
	if operation, ok := errors.AsType[*smithy.OperationError](err); ok && operation.Service() != imds.ServiceID {
		return errors.New(explain(operation).Error())
	}
	return errors.New("no AWS credentials were found; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
}

// HasCode reports whether err is an answer with one of these error codes.
func HasCode(err error, codes ...string) bool {
	api, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, api.ErrorCode())
}

func responseOf(err error) *smithyhttp.Response {
	if e, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && e.Response != nil {
		return e.Response
	}
	return nil
}

func hasStatus(err error, statuses ...int) bool {
	response := responseOf(err)
	return response != nil && slices.Contains(statuses, response.StatusCode)
}
