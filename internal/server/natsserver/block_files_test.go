package natsserver

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/storage/stream"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/filesearch"
	"github.com/devir-dev/devir/internal/testing/natstest"
	"github.com/devir-dev/devir/schemas"
)

// messagesPerBlock is the number of messages of publishMarkers in a block file of 4 MiB.
const messagesPerBlock = 8

var testWaitPolicy = retry.Policy{Interval: 20 * time.Millisecond, Timeout: time.Minute}

func formatMarker(seq int) string { return fmt.Sprintf("secret-%02d-4f1c9a7e", seq) }

// publishMarkers stores count messages, each of which holds formatMarker of its sequence.
func publishMarkers(t *testing.T, js jetstream.JetStream, count int) {
	t.Helper()
	for index := range count {
		payload := append(bytes.Repeat([]byte("x"), 500<<10), formatMarker(index+1)...)
		_, err := js.Publish(t.Context(), strings.Replace(schemas.StreamSubjects, ">", "test", 1), payload)
		expect.NoError(t, err)
	}
}

// waitForMarkerFiles waits until the names of the files under directory that hold the message seq are expectedNames.
func waitForMarkerFiles(t *testing.T, directory string, seq int, expectedNames string) {
	t.Helper()
	expect.NoError(t, retry.Do(t.Context(), testWaitPolicy, func() error {
		var names string
		for path := range strings.Lines(filesearch.ListPaths(t, directory, formatMarker(seq))) {
			names += filepath.Base(strings.TrimSpace(path)) + " "
		}
		if names != expectedNames {
			return fmt.Errorf("message %d is in the files %q, expected %q", seq, names, expectedNames)
		}
		return nil
	}))
}

// startClusterWithStream starts three servers under directory, and creates the stream on all of them.
func startClusterWithStream(t *testing.T, directory string) (jetstream.JetStream, jetstream.Stream) {
	t.Helper()
	var listeners []net.Listener
	var routes []string
	for range 3 {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		expect.NoError(t, err)
		listeners, routes = append(listeners, listener), append(routes, "nats://"+listener.Addr().String())
	}
	var node *server.Server
	for index, listener := range listeners {
		name, port := fmt.Sprint("node", index), listener.Addr().(*net.TCPAddr).Port
		err := listener.Close()
		expect.NoError(t, err)
		node, err = server.NewServer(&server.Options{
			ServerName: name, Host: "127.0.0.1", Port: -1, NoSigs: true, JetStream: true, StoreDir: filepath.Join(directory, name),
			Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: port}, Routes: server.RoutesFromStr(strings.Join(routes, ",")),
		})
		expect.NoError(t, err)
		node.Start()
		t.Cleanup(node.Shutdown)
		expect.Equal(t, name+" is ready", node.ReadyForConnections(testWaitPolicy.Timeout), true)
	}
	js, err := jetstream.New(natstest.Connect(t, node))
	expect.NoError(t, err)
	events, err := retry.DoValue(t.Context(), testWaitPolicy, func() (jetstream.Stream, error) {
		// The servers do not reply until they have elected a leader.
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		return js.CreateStream(ctx, stream.NewConfig(len(listeners)))
	})
	expect.NoError(t, err)
	return js, events
}

// checkBlockRemoval checks which bytes each kind of removal leaves in the files of replicaCount replicas under directory.
func checkBlockRemoval(t *testing.T, directory string, replicaCount int, js jetstream.JetStream, events jetstream.Stream) {
	t.Helper()
	expectBlock := func(seq int, name string) {
		waitForMarkerFiles(t, directory, seq, strings.Repeat(name+" ", replicaCount))
	}
	publishMarkers(t, js, 2*messagesPerBlock+1)
	expectBlock(messagesPerBlock, "1.blk")
	expectBlock(messagesPerBlock+1, "2.blk")

	// A secure delete overwrites its own message, but not a deleted one in the same block.
	expect.NoError(t, events.DeleteMsg(t.Context(), 2))
	expect.NoError(t, events.SecureDeleteMsg(t.Context(), 3))
	waitForMarkerFiles(t, directory, 3, "")
	expectBlock(2, "1.blk")

	// A purge deletes whole blocks, and leaves the bytes in the block where it ends.
	expect.NoError(t, events.Purge(t.Context(), jetstream.WithPurgeSequence(messagesPerBlock+2)))
	waitForMarkerFiles(t, directory, 2, "")
	waitForMarkerFiles(t, directory, messagesPerBlock, "")
	expectBlock(messagesPerBlock+1, "2.blk")
}

func TestBlockSizeAndBytesLeftByRemovals(t *testing.T) {
	t.Run("embedded", func(t *testing.T) {
		dir, err := datadir.Create(t.TempDir())
		expect.NoError(t, err)
		js, events, stop := startWithStream(t, dir)
		defer stop()
		checkBlockRemoval(t, dir.Path, 1, js, events)
	})
	t.Run("cluster", func(t *testing.T) {
		directory := t.TempDir()
		js, events := startClusterWithStream(t, directory)
		checkBlockRemoval(t, directory, 3, js, events)
	})
}

func TestFindBlockStart(t *testing.T) {
	dir, err := datadir.Create(t.TempDir())
	expect.NoError(t, err)
	js, events, stop := startWithStream(t, dir)
	defer stop()
	publishMarkers(t, js, 3*messagesPerBlock+1)
	// The second block then starts with an erased record, and the last ends with a tombstone.
	expect.NoError(t, events.SecureDeleteMsg(t.Context(), messagesPerBlock+1))
	waitForMarkerFiles(t, dir.Path, 3*messagesPerBlock+1, "4.blk ")
	for seq, expectedStart := range map[uint64]uint64{1: 1, 8: 1, 9: 9, 16: 9, 17: 17, 24: 17, 25: 25, 26: 25} {
		startSeq, err := (&Server{dir: dir}).FindBlockStart(ServicesAccount, seq)
		expect.NoError(t, err)
		expect.Equal(t, fmt.Sprint("start of the block of message ", seq), startSeq, expectedStart)
	}
}
