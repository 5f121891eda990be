package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"

	"github.com/tfblackbox/tfblackbox/internal/testlab"
)

const (
	bucket            = "states"
	parallelDownloads = 16
)

// bucketCopy compares the first copy of a versioned bucket with the least that
// any copy must do: list the versions and download them into a sink.
func bucketCopy(delay time.Duration, sink func() io.Writer) measurement {
	return func(ctx context.Context, f *fixture) (comparison, error) { return copyBucket(ctx, f, delay, sink) }
}

func discarding() io.Writer { return io.Discard }
func hashing() io.Writer    { return sha256.New() }

func copyBucket(ctx context.Context, f *fixture, delay time.Duration, sink func() io.Writer) (_ comparison, err error) {
	server, err := f.StartMinIO(ctx)
	if err != nil {
		return comparison{}, err
	}
	defer func() { err = errors.Join(err, server.Stop()) }()
	if err := uploadHistory(ctx, f, server); err != nil {
		return comparison{}, err
	}

	if delay > 0 {
		var stop func()
		server, stop = distant(server, delay)
		defer stop()
	}
	download, err := median(func() (elapsed, error) {
		return stopwatch(func() error { return downloadVersions(ctx, server.Client, sink) })
	})
	if err != nil {
		return comparison{}, err
	}
	var archive string
	took, err := median(func() (elapsed, error) {
		archive = f.newArchive()
		line := f.tfblackbox(archive, "snapshot", "s3://"+bucket)
		return stopwatch(func() error { return testlab.Run(f.With(server.Env()...).Command(ctx, line[0], line[1:]...)) })
	})
	if err != nil {
		return comparison{}, err
	}
	return comparison{took, download}, f.checkComplete(ctx, archive)
}

func uploadHistory(ctx context.Context, f *fixture, server *testlab.Server) error {
	defer settleDisk()
	if err := server.MakeVersionedBucket(ctx, bucket); err != nil {
		return err
	}
	for state := range f.opts.spec(f.workload).History(f.opts.seed) {
		input := &s3.PutObjectInput{Bucket: aws.String(bucket), Key: aws.String(stateName), Body: bytes.NewReader(state)}
		if _, err := server.Client.PutObject(ctx, input); err != nil {
			return err
		}
	}
	return nil
}

func downloadVersions(ctx context.Context, client *s3.Client, sink func() io.Writer) error {
	downloads, ctx := errgroup.WithContext(ctx)
	downloads.SetLimit(parallelDownloads)
	pages := s3.NewListObjectVersionsPaginator(client, &s3.ListObjectVersionsInput{Bucket: aws.String(bucket)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return errors.Join(err, downloads.Wait())
		}
		for _, version := range page.Versions {
			downloads.Go(func() error {
				object, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: aws.String(bucket), Key: version.Key, VersionId: version.VersionId})
				if err != nil {
					return err
				}
				_, err = io.Copy(sink(), object.Body)
				return errors.Join(err, object.Body.Close())
			})
		}
	}
	return downloads.Wait()
}
