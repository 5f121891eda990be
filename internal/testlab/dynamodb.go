package testlab

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// StartDynamoDB starts the moto_server on PATH, and returns once it has an empty
// table of the shape that Terraform locks with.
func (l Lab) StartDynamoDB(ctx context.Context, table string) (*Server, error) {
	_, ports, err := l.serverRoom(ctx, 1)
	if err != nil {
		return nil, err
	}
	cmd := l.Command(ctx, "moto_server", "--host", loopback, "--port", ports[0])
	return serve(ctx, cmd, ports[0], func(s *Server, ctx context.Context) bool {
		_, err := s.DynamoDB().CreateTable(ctx, &dynamodb.CreateTableInput{
			TableName: &table, BillingMode: types.BillingModePayPerRequest,
			AttributeDefinitions: []types.AttributeDefinition{{AttributeName: new("LockID"), AttributeType: types.ScalarAttributeTypeS}},
			KeySchema:            []types.KeySchemaElement{{AttributeName: new("LockID"), KeyType: types.KeyTypeHash}},
		}, func(o *dynamodb.Options) { o.RetryMaxAttempts = 1 })
		return err == nil
	})
}

// DynamoDB returns a client for a server from StartDynamoDB.
func (s *Server) DynamoDB() *dynamodb.Client {
	return dynamodb.New(dynamodb.Options{BaseEndpoint: &s.Endpoint, Region: Region, Credentials: s.Client.Options().Credentials})
}
