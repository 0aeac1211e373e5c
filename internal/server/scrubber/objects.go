package scrubber

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/storage/eventlog"
)

// The object store's stream, and the prefixes of its subjects.
const (
	objectStreamName = "OBJ_" + eventlog.BucketName
	objectSubjects   = "$O." + eventlog.BucketName + ".>"
	chunkPrefix      = "$O." + eventlog.BucketName + ".C."
	metadataPrefix   = "$O." + eventlog.BucketName + ".M."
)

// chunkBytes is large because each chunk costs a secure delete, which rewrites a block file.
const chunkBytes = 2 << 20

// object is one uploaded segment. Its name is FIRST-LAST-OWNER-DIGEST-NONCE, and is also the last token of its chunks' subject.
type object struct {
	name              string
	firstSeq, lastSeq uint64
	// owner is the ProcessID of the uploader.
	owner string
	// isComplete is false for chunks without metadata, which an interrupted upload or removal leaves.
	isComplete bool
}

func (o object) formatMetadataSubject() string {
	return metadataPrefix + base64.URLEncoding.EncodeToString([]byte(o.name))
}

// compareObjects orders objects by firstSeq, with which their names start.
func compareObjects(a, b object) int { return strings.Compare(a.name, b.name) }

// listObjects returns the complete and incomplete objects in store, ordered by firstSeq.
func listObjects(ctx context.Context, store jetstream.Stream) (objects []object, err error) {
	info, err := store.Info(ctx, jetstream.WithSubjectFilter(objectSubjects))
	if err != nil {
		return nil, fmt.Errorf("listing the uploaded segments: %w", err)
	}
	for subject := range info.State.Subjects {
		name, isChunk := strings.CutPrefix(subject, chunkPrefix)
		fields := strings.Split(name, "-")
		if !isChunk || len(fields) != 5 {
			continue
		}
		o := object{name: name, owner: fields[2]}
		o.firstSeq, o.lastSeq, err = eventlog.ParseObjectName(fields[0] + "-" + fields[1])
		if err != nil {
			return nil, fmt.Errorf("the object name %q: %w", name, err)
		}
		o.isComplete = info.State.Subjects[o.formatMetadataSubject()] > 0
		objects = append(objects, o)
	}
	slices.SortFunc(objects, compareObjects)
	return objects, nil
}

// putObject stores data in the object store's format. ObjectStore.Put is unsuitable: after a failure
// it purges its chunks, whose bytes could then never be overwritten.
func putObject(ctx context.Context, js jetstream.JetStream, name string, data []byte) error {
	digest := sha256.New()
	digest.Write(data)
	info := jetstream.ObjectInfo{
		ObjectMeta: jetstream.ObjectMeta{Name: name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: chunkBytes}},
		Bucket:     eventlog.BucketName, NUID: name, Size: uint64(len(data)), Digest: jetstream.GetObjectDigestValue(digest),
	}
	for chunk := range slices.Chunk(data, chunkBytes) {
		_, err := js.Publish(ctx, chunkPrefix+name, chunk)
		if err != nil {
			return fmt.Errorf("uploading the segment %s: %w", name, err)
		}
		info.Chunks++
	}
	metadata, err := json.Marshal(info)
	if err == nil {
		_, err = js.Publish(ctx, object{name: name}.formatMetadataSubject(), metadata)
	}
	return err
}

// removeObject securely deletes o's metadata, and then its chunks.
func removeObject(ctx context.Context, js jetstream.JetStream, store jetstream.Stream, o object) error {
	// A replica answers the reads below, so it must be current.
	err := waitForReplicas(ctx, js.Conn(), store)
	for _, subject := range []string{o.formatMetadataSubject(), chunkPrefix + o.name} {
		for err == nil {
			var message *jetstream.RawStreamMsg
			message, err = store.GetLastMsgForSubject(ctx, subject)
			if err == nil {
				err = deleteSecurely(ctx, js, store, []uint64{message.Sequence})
			}
		}
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			err = nil
		}
	}
	return err
}

// isCovered reports whether objects, which are ordered by firstSeq, hold every event from firstSeq to lastSeq.
func isCovered(objects []object, firstSeq, lastSeq uint64) bool {
	for _, o := range objects {
		if o.firstSeq <= firstSeq && firstSeq <= o.lastSeq {
			firstSeq = o.lastSeq + 1
		}
	}
	return firstSeq > lastSeq
}
