package app

import (
	"errors"
	"fmt"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/storage/checkpoint"
	"github.com/devir-dev/devir/internal/storage/datadir"
)

// openStorage opens the data directory with openDir, and in it the checkpoint and the watermark of processName.
func (a *App) openStorage(openDir func(path string) (*datadir.Dir, error), processName string) (err error) {
	a.processName = processName
	a.dir, err = openDir(a.DataDir)
	if err != nil {
		return err
	}
	// The checkpoint's file lock excludes any other process with this processName from the steps below.
	a.checkpoints, err = checkpoint.Open(a.dir.CheckpointPath(processName))
	if err != nil {
		return err
	}
	a.closers = append(a.closers, a.checkpoints.Close)
	a.watermark, err = a.dir.OpenWatermark(processName)
	if err != nil {
		return err
	}
	a.closers = append(a.closers, a.watermark.Close)
	return nil
}

// startEmbeddedNATS starts the NATS server, whose port startGateway opens. Call it after openStorage.
func (a *App) startEmbeddedNATS() (err error) {
	previous, _ := a.dir.ReadServerFile()
	if previous.Replicas != 0 {
		return fmt.Errorf("%s was set up for outside NATS servers: use `devir run`, or another directory", a.dir.Path)
	}
	a.diskSpace, err = a.dir.OpenDiskSpace()
	if err != nil {
		return err
	}
	err = errors.Join(a.dir.RemoveServerFile(), a.dir.SaveCA(a.TLS.TrustedCAPath()))
	if err != nil {
		return err
	}
	a.embeddedNATS, err = natsserver.StartEmbedded(a.dir, a.NATSListen, a.TLS, a.Logger)
	if err != nil {
		return err
	}
	a.onClose(a.embeddedNATS.Close)
	return nil
}

// warnIfRestored logs a warning if the pause that a restore started has not been ended.
func (a *App) warnIfRestored(globalState *state.GlobalState) {
	if !globalState.RestoredTo.IsZero() {
		a.Logger.Warn("everyone is paused, because this data was restored from a backup; "+
			"`devir status` lists what to check before `devir resume --all --data DIR`", "restored_to", globalState.RestoredTo)
	}
}
