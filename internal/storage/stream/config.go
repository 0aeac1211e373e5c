package stream

import (
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/schemas"
)

// ErrUnsafe means that the stream's configuration allows events to be lost, changed or forged.
var ErrUnsafe = errors.New("the stream's settings are unsafe")

// ErrFormat1 means that the stream has the configuration of format 1, and must be migrated.
var ErrFormat1 = fmt.Errorf("%w: %s has format 1, and has not been migrated", ErrUnsafe, schemas.StreamName)

// Embedded is the replica count that selects the stream of `devir up`. The server does not sync it, because the trail is its write-ahead log.
const Embedded = 0

// formatKey is the metadata key of the storage format. A stream of format 1 lacks it.
const formatKey = "devir_format"

// UnreachableSubjectLimit is a max_msgs_per_subject that no stream can reach. Any such limit makes the server use block files
// of 4 MiB instead of 8 MiB, which halves the cost of a secure delete. The server has no setting for the block size.
const UnreachableSubjectLimit = 1 << 50

// NewConfig returns the configuration with which Open creates the stream. replicas may be Embedded.
// Messages leave the stream only by a delete or a purge.
func NewConfig(replicas int) jetstream.StreamConfig {
	config := jetstream.StreamConfig{
		Name: schemas.StreamName, Subjects: []string{schemas.StreamSubjects}, Replicas: max(1, replicas),
		Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew, Compression: jetstream.S2Compression,
		AllowAtomicPublish: replicas != Embedded, Metadata: map[string]string{formatKey: "2"},
		MaxMsgsPerSubject: UnreachableSubjectLimit,
		// Each ID in the window costs server memory. After the window, the state machine ignores a stale revision.
		Duplicates: 2 * requestTimeout,
	}
	if replicas == Embedded {
		config.PersistMode = jetstream.AsyncPersistMode
	}
	return config
}

// IsFormat1 reports whether config is that of a stream of format 1. Such a stream denies deletes, which cannot be changed.
func IsFormat1(config jetstream.StreamConfig) bool {
	return config.Metadata[formatKey] == "" && config.DenyDelete
}

// checkConfig returns ErrUnsafe with a list of the required settings that config lacks.
func checkConfig(config jetstream.StreamConfig, replicas int) error {
	if IsRebuildUnfinished(config) {
		return errRestoreUnfinished
	}
	if IsFormat1(config) {
		return ErrFormat1
	}
	var missing []string
	require := func(isSatisfied bool, setting string, args ...any) {
		if !isSatisfied {
			missing = append(missing, fmt.Sprintf(setting, args...))
		}
	}
	require(config.Storage == jetstream.FileStorage, "file storage")
	require(replicas == Embedded || config.PersistMode == jetstream.DefaultPersistMode, "the default persist_mode")
	require(config.Replicas >= replicas, "%d replicas", replicas)
	require(config.Retention == jetstream.LimitsPolicy, "limits retention")
	require(config.Discard == jetstream.DiscardNew, "discard new")
	require(config.MaxAge == 0, "no max_age")
	require(config.MaxMsgsPerSubject <= 0 || config.MaxMsgsPerSubject >= UnreachableSubjectLimit, "a max_msgs_per_subject of %d", int64(UnreachableSubjectLimit))
	require(config.MaxMsgSize <= 0, "no max_msg_size")
	require(!config.DenyDelete && !config.DenyPurge, "no deny_delete or deny_purge")
	require(!config.AllowRollup && !config.AllowMsgTTL && !config.AllowMsgSchedules && !config.AllowMsgCounter, "no rollups, message TTLs, schedules or counters")
	require(!config.AllowDirect, "no direct get")
	require(config.Mirror == nil && len(config.Sources) == 0 && config.SubjectTransform == nil && config.RePublish == nil, "no mirror, sources, transform or republish")
	require(len(config.Subjects) == 1 && config.Subjects[0] == schemas.StreamSubjects, "the one subject %s", schemas.StreamSubjects)
	require(replicas == Embedded || config.AllowAtomicPublish, "atomic publishing")
	require(!config.NoAck && !config.Sealed, "acknowledgements, and no seal")
	require(config.Duplicates >= 2*requestTimeout, "a duplicate_window of at least %s", 2*requestTimeout)
	if len(missing) > 0 {
		return fmt.Errorf("%w: %s needs %s. Change it with a NATS client, and start again", ErrUnsafe, schemas.StreamName, strings.Join(missing, "; "))
	}
	return nil
}
