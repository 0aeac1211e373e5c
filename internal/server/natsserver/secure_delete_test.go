package natsserver

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/storage/stream"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/filesearch"
	"github.com/devir-dev/devir/schemas"
)

// startWithStream starts the embedded server on dir, and opens the stream as the audit-writer.
func startWithStream(t *testing.T, dir *datadir.Dir) (js jetstream.JetStream, events jetstream.Stream, stop func()) {
	t.Helper()
	logger := slog.New(slog.NewTextHandler(t.Output(), nil))
	server, err := StartEmbedded(dir, "127.0.0.1:0", TLS{}, logger)
	expect.NoError(t, err)
	dialer := &Dialer{Secrets: dir.Secrets, Embedded: server, Logger: logger}
	conn, err := dialer.Connect(AuditWriterUser)
	expect.NoError(t, err)
	js, err = jetstream.New(conn)
	expect.NoError(t, err)
	events, err = js.CreateStream(t.Context(), stream.NewConfig(stream.Embedded))
	expect.NoError(t, err)
	return js, events, func() {
		dialer.Close()
		server.Close()
	}
}

func TestStartCompletesAnInterruptedSecureDelete(t *testing.T) {
	const marker = "secret-4f1c9a7e"
	for name, fillerBytes := range map[string]int{"last block": 10, "compressed block": 3 << 20} {
		t.Run(name, func(t *testing.T) {
			dir, err := datadir.Create(t.TempDir())
			expect.NoError(t, err)
			js, events, stop := startWithStream(t, dir)
			filler := bytes.Repeat([]byte("x"), fillerBytes)
			for _, payload := range [][]byte{filler, []byte(marker), filler, filler, filler} {
				_, err = js.Publish(t.Context(), strings.Replace(schemas.StreamSubjects, ">", "test", 1), payload)
				expect.NoError(t, err)
			}
			// A plain delete leaves what a secure one does when it is killed: the tombstone, and the message's bytes.
			expect.NoError(t, events.DeleteMsg(t.Context(), 2))
			stop()
			expect.NoError(t, os.WriteFile(filepath.Join(listBlockDirectories(dir)[0], "9.blk.tmp"), []byte(marker), 0o600))
			expect.Contains(t, filesearch.ListPaths(t, dir.Path, marker), "/1.blk", "/9.blk.tmp")

			_, events, stop = startWithStream(t, dir)
			defer stop()
			expect.Equal(t, "files with the marker", filesearch.ListPaths(t, dir.Path, marker), "")
			expect.Equal(t, "message count", events.CachedInfo().State.Msgs, 4)
			for _, seq := range []uint64{1, 3, 4, 5} {
				message, err := events.GetMsg(t.Context(), seq)
				expect.NoError(t, err)
				expect.Equal(t, fmt.Sprintf("message %d is intact", seq), bytes.Equal(message.Data, filler), true)
			}
		})
	}
}

func TestOnlyTheAuditWriterMayRemoveMessages(t *testing.T) {
	dir, err := datadir.Create(t.TempDir())
	expect.NoError(t, err)
	logger := slog.New(slog.DiscardHandler)
	server, err := StartEmbedded(dir, "127.0.0.1:0", TLS{}, logger)
	expect.NoError(t, err)
	defer server.Close()
	for _, service := range schemas.Services {
		for _, subject := range []string{"$JS.API.STREAM.MSG.DELETE.DELEGATION", "$JS.API.STREAM.PURGE.DELEGATION", "$O.DEVIR_TRAIL.C.x"} {
			dialer := &Dialer{Secrets: dir.Secrets, Service: service, Embedded: server, Logger: logger}
			conn, err := dialer.Connect(ServiceUser)
			expect.NoError(t, err)
			expect.NoError(t, conn.Publish(subject, nil))
			expect.NoError(t, conn.Flush())
			expect.Equal(t, fmt.Sprintf("%s is refused for %s", subject, service), conn.LastError() != nil, service != schemas.AuditWriter)
			dialer.Close()
		}
	}
}
