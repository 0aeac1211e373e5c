package auditwriter_test

import (
	"encoding/json/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/storage/trail"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func TestKeyRotationIsRecordedAndOldCheckpointsVerify(t *testing.T) {
	env := newAuditEnv(t)
	ctx, path := t.Context(), filepath.Join(env.DataDir, datadir.TrailKeyFile)
	oldKey, oldFile, before := env.getSigningKey(), mustSucceed(os.ReadFile(path)), env.getCheckpoint()
	_, err := env.ClientFor(auditor).RotateKey(ctx, "")
	env.RequireErrorCode(err, schemas.CodeForbidden)
	newKey := mustSucceed(env.ClientFor(admin).RotateKey(ctx, "Yearly", client.Key("k"))).Key
	env.Restart()
	expect.NotContains(t, newKey, oldKey)
	expect.Equal(t, "key after a retry", mustSucceed(env.ClientFor(admin).RotateKey(ctx, "Yearly", client.Key("k"))).Key, newKey)
	expect.Equal(t, "key file mode", mustSucceed(os.Stat(path)).Mode().Perm(), 0o600)

	after, export := env.getCheckpoint(), mustSucceed(env.exportTrail(auditor, schemas.ExportRequest{}))
	expect.Equal(t, "key.retired count", strings.Count(export, schemas.KeyRetired.Type()), 1)
	expect.Equal(t, "key.rotated count", strings.Count(export, schemas.KeyRotated.Type()), 1)
	expect.NotContains(t, export, "PRIVATE")
	for rotations, key := range []string{newKey, oldKey} {
		expect.Equal(t, "Rotations", mustSucceed(verifyExport(export, key, before, after)).Rotations, rotations)
	}

	env.Stop()
	env.RequireNoError(os.WriteFile(path, oldFile, 0o600))
	env.Start()
	_, err = env.ClientFor(auditor).GetCheckpoint(ctx, schemas.CheckpointRequest{})
	expectErrorContains(t, err, "has been retired")
	mustSucceed(env.ClientFor(admin).RotateKey(ctx, "The newer file is lost"))
	mustSucceed(verifyExport(mustSucceed(env.exportTrail(auditor, schemas.ExportRequest{})), oldKey, before))
}

// Each key file simulates an instance with a separate data directory.
func TestKeyRotationConflictLeavesLatestKeySigning(t *testing.T) {
	env := newAuditEnv(t)
	ctx, path := t.Context(), filepath.Join(env.DataDir, datadir.TrailKeyFile)
	restartWith := func(file []byte) {
		env.Stop()
		env.RequireNoError(os.WriteFile(path, file, 0o600))
		env.Start()
	}
	first := mustSucceed(os.ReadFile(path))
	neverRecorded := mustSucceed(json.Marshal(mustSucceed(mustSucceed(trail.ParseKeyFile(first)).RotateKey()).KeyFile))
	mustSucceed(env.ClientFor(admin).RotateKey(ctx, "At the leader"))
	superseded := mustSucceed(os.ReadFile(path))
	restartWith(first)
	latestKey := mustSucceed(env.ClientFor(admin).RotateKey(ctx, "At a standby that never got the file")).Key
	latest := mustSucceed(os.ReadFile(path))

	for _, file := range [][]byte{superseded, neverRecorded} {
		restartWith(file)
		_, err := env.ClientFor(auditor).GetCheckpoint(ctx, schemas.CheckpointRequest{})
		expectErrorContains(t, err, "has been retired")
	}
	env.RequireNoError(os.WriteFile(path, latest, 0o600))
	expect.Equal(t, "signing key with the latest file", env.getSigningKey(), latestKey)
}

func TestKeyRotationIsRecordedAfterCrash(t *testing.T) {
	env := newAuditEnv(t)
	oldKey, path := env.getSigningKey(), filepath.Join(env.DataDir, datadir.TrailKeyFile)
	env.Stop()
	next := mustSucceed(mustSucceed(trail.ParseKeyFile(mustSucceed(os.ReadFile(path)))).RotateKey())
	env.RequireNoError(os.WriteFile(path, mustSucceed(json.Marshal(next.KeyFile)), 0o600))
	env.Start()
	export := mustSucceed(env.exportTrail(auditor, schemas.ExportRequest{}))
	expect.Equal(t, "Rotations", mustSucceed(verifyExport(export, oldKey)).Rotations, 1)
	expect.Equal(t, "key.rotated count", strings.Count(export, schemas.KeyRotated.Type()), 1)
	expect.Equal(t, "signing key", env.getSigningKey(), next.Public.Key)
}

func TestKeyLossKeepsOldCheckpointsVerifiableWithOldKey(t *testing.T) {
	env := newAuditEnv(t)
	oldKey, saved := env.getSigningKey(), env.getCheckpoint()
	env.Stop()
	env.RequireNoError(os.Remove(filepath.Join(env.DataDir, datadir.TrailKeyFile)))
	env.Start()
	export := mustSucceed(env.exportTrail(auditor, schemas.ExportRequest{}))
	_, err := verifyExport(export, oldKey, saved)
	expectErrorContains(t, err, "another trail")
	mustSucceed(verifyExport(export, oldKey+"\n"+env.getSigningKey(), saved))
}

func TestKeyFileDamageFailsStartup(t *testing.T) {
	env := newAuditEnv(t)
	env.Stop()
	path := filepath.Join(env.DataDir, datadir.TrailKeyFile)
	env.RequireNoError(os.WriteFile(path, mustSucceed(os.ReadFile(path))[:200], 0o600))
	_, err := app.StartAll(t.Context(), app.Config{DataDir: env.DataDir, NATSListen: "127.0.0.1:0"})
	expectErrorContains(t, err, "Restore that file")
}
