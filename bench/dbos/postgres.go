package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// settings keep every commit synced, and otherwise tune PostgreSQL for speed:
// a Unix socket, memory for the whole database, and no checkpoint during a run.
const settings = `-c listen_addresses='' -c fsync=on -c synchronous_commit=on -c wal_level=minimal -c max_wal_senders=0 ` +
	`-c shared_buffers=1GB -c max_wal_size=8GB -c checkpoint_timeout=1h -c jit=off`

// nobody is the user that runs PostgreSQL when this program is root, which PostgreSQL refuses.
const nobody = 65534

// postgres is a PostgreSQL server that this program starts in a temporary directory.
type postgres struct {
	bin, dir, version string
	user              *syscall.Credential
}

func startPostgres(ctx context.Context) (*postgres, error) {
	bin, err := exec.CommandContext(ctx, "pg_config", "--bindir").Output()
	if err != nil {
		return nil, fmt.Errorf("%w: install the PostgreSQL server, and put its pg_config on PATH", err)
	}
	pg := &postgres{bin: strings.TrimSpace(string(bin))}
	if pg.dir, err = os.MkdirTemp("", "devir-postgres"); err != nil {
		return nil, err
	}
	if err := pg.start(ctx); err != nil {
		return nil, errors.Join(err, os.RemoveAll(pg.dir))
	}
	return pg, nil
}

func (pg *postgres) start(ctx context.Context) (err error) {
	if os.Geteuid() == 0 {
		pg.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := os.Chown(pg.dir, nobody, nobody); err != nil {
			return err
		}
	}
	if pg.version, err = pg.run(ctx, "postgres", "--version"); err != nil {
		return err
	}
	if _, err := pg.run(ctx, "initdb", "-D", "data", "-U", "bench", "-A", "trust", "--locale", "C", "-E", "UTF8"); err != nil {
		return err
	}
	_, err = pg.run(ctx, "pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", settings+" -k "+pg.dir)
	return err
}

// createEmptyDatabase returns the URL of an empty database. It drops the previous one.
func (pg *postgres) createEmptyDatabase(ctx context.Context) (string, error) {
	_, err := pg.run(ctx, "psql", "-h", pg.dir, "-U", "bench", "-v", "ON_ERROR_STOP=1", "postgres",
		"-c", "drop database if exists bench with (force)", "-c", "create database bench", "-c", "checkpoint")
	return "postgres://bench@/bench?host=" + pg.dir, err
}

func (pg *postgres) stop() error {
	_, err := pg.run(context.Background(), "pg_ctl", "stop", "-w", "-m", "immediate", "-D", "data")
	return errors.Join(err, os.RemoveAll(pg.dir))
}

func (pg *postgres) run(ctx context.Context, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, filepath.Join(pg.bin, program), args...)
	cmd.Dir, cmd.SysProcAttr = pg.dir, &syscall.SysProcAttr{Credential: pg.user}
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return strings.TrimSpace(string(out)), nil
}
