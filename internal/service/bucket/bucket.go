// Package bucket reads the batches of the stream that Lambda gave up on, as dead
// letters. It is apart from package queues so that the functions link no S3 client.
package bucket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hotshard/hotshard/internal/service/queues"
)

// A Bucket is the failure destination of the stream's mapping.
type Bucket struct {
	client *s3.Client
	name   string
}

// New makes no request.
func New(awsConfig aws.Config, name string) Bucket {
	return Bucket{s3.NewFromConfig(awsConfig, func(o *s3.Options) {
		o.UsePathStyle = o.BaseEndpoint != nil // an emulator has no host name for each bucket
		o.DisableLogOutputChecksumValidationSkipped = true
	}), name}
}

// A report is one object. Its payload is the event that the function failed on.
type report struct {
	Context struct {
		Condition string         `json:"condition"`
		Rest      jsontext.Value `json:",unknown"`
	} `json:"requestContext"`
	Payload string         `json:"payload"`
	Rest    jsontext.Value `json:",unknown"`
}

type payload struct{ Records []jsontext.Value }

// keys yields the key of each object.
func (b Bucket) keys(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.name})
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				yield("", fmt.Errorf("listing bucket %s, which needs s3:ListBucket: %w", b.name, err))
				return
			}
			for _, object := range page.Contents {
				if !yield(aws.ToString(object.Key), nil) {
					return
				}
			}
		}
	}
}

// Batches counts the batches, each of one record or more.
func (b Bucket) Batches(ctx context.Context) (n int, _ error) {
	for _, err := range b.keys(ctx) {
		if err != nil {
			return n, err
		}
		n++
	}
	return n, nil
}

// Visit shows each record to visit as a letter, and removes those that it is done
// with. An object that cannot be read does not stop the others.
func (b Bucket) Visit(ctx context.Context, visit queues.Visitor) (unread error) {
	for key, err := range b.keys(ctx) {
		if err != nil {
			return errors.Join(unread, err)
		}
		r, records, letters, err := b.read(ctx, key)
		if err != nil {
			unread = errors.Join(unread, fmt.Errorf("s3://%s/%s: %w", b.name, key, err))
			continue
		}
		done, stop := visit(queues.Box{URL: "s3://" + b.name}, letters)
		if err := b.remove(ctx, key, r, records, done); err != nil {
			return errors.Join(unread, fmt.Errorf("changing s3://%s/%s: %w", b.name, key, err))
		}
		if errors.Is(stop, queues.ErrStop) || errors.Is(stop, queues.ErrNextBox) {
			return unread
		}
		if stop != nil {
			return errors.Join(unread, stop)
		}
	}
	return unread
}

// read returns an object, with each of its records both as it stands and as a letter.
func (b Bucket) read(ctx context.Context, key string) (r report, p payload, letters []queues.Letter, _ error) {
	object, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: &key})
	if err != nil {
		return r, p, nil, err
	}
	defer object.Body.Close()
	if err := json.UnmarshalRead(object.Body, &r); err != nil {
		return r, p, nil, fmt.Errorf("it is not a report from Lambda: %w", err)
	}
	if err := json.Unmarshal([]byte(r.Payload), &p); err != nil {
		return r, p, nil, fmt.Errorf("it holds no records: %w", err)
	}
	for _, text := range p.Records {
		var record struct {
			EventID string              `json:"eventID"`
			Kinesis queues.StreamRecord `json:"kinesis"`
		}
		if err := json.Unmarshal(text, &record); err != nil {
			return r, p, nil, fmt.Errorf("a record is not from Kinesis: %w", err)
		}
		letters = append(letters, queues.Letter{
			ID: record.EventID, Origin: record.Kinesis.Origin(record.EventID), Body: string(record.Kinesis.Data),
			Reason: "Lambda gave up on this record of the stream: " + r.Context.Condition,
		})
	}
	return r, p, letters, nil
}

// remove writes an object again without the records that are done, or deletes it.
func (b Bucket) remove(ctx context.Context, key string, r report, all payload, done []bool) error {
	var left payload
	for i, record := range all.Records {
		if i >= len(done) || !done[i] {
			left.Records = append(left.Records, record)
		}
	}
	if len(left.Records) == len(all.Records) {
		return nil
	}
	if len(left.Records) == 0 {
		_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: &key})
		return err
	}
	text, _ := json.Marshal(left) // all of it was read as JSON
	r.Payload = string(text)
	text, _ = json.Marshal(r)
	_, err := b.client.PutObject(ctx, &s3.PutObjectInput{Bucket: &b.name, Key: &key, Body: bytes.NewReader(text)})
	return err
}
