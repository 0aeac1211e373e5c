package main

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/devir-dev/devir/internal/cli/loadgen"
)

// poolSizes are the sizes of connection pool that DBOS is tried with. Its default is 20.
var poolSizes = []int{4, 8, 20, 64}

func emptyStep(context.Context) (bool, error) { return true, nil }

func fiveSteps(ctx dbos.Context, _ string) (done bool, err error) {
	for range 5 {
		if done, err = dbos.RunAsStep(ctx, emptyStep); err != nil {
			break
		}
	}
	return done, err
}

// measureDBOS runs workflows in this process, with no queue and no input, on a new database.
func measureDBOS(ctx context.Context, pg *postgres, pool, inFlight int, duration time.Duration) (loadgen.Result, error) {
	url, err := pg.createEmptyDatabase(ctx)
	if err != nil {
		return loadgen.Result{}, err
	}
	engine, err := dbos.NewContext(ctx, dbos.Config{
		AppName: "bench", DatabaseURL: fmt.Sprintf("%s&pool_max_conns=%d", url, pool), Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return loadgen.Result{}, err
	}
	dbos.RegisterWorkflow(engine, fiveSteps)
	if err := dbos.Launch(engine); err != nil {
		return loadgen.Result{}, err
	}
	defer dbos.Shutdown(engine, time.Minute) //nolint:errcheck // The database is dropped next.
	return loadgen.Run(ctx, inFlight, duration, func(context.Context) error {
		workflow, err := dbos.RunWorkflow(engine, fiveSteps, "")
		if err == nil {
			_, err = workflow.GetResult()
		}
		return err
	})
}

// findBestPoolSize finds the pool with which DBOS is fastest at a load.
func findBestPoolSize(ctx context.Context, pg *postgres, inFlight int) (best int, err error) {
	var fastest float64
	for _, pool := range poolSizes {
		result, err := measureDBOS(ctx, pg, pool, inFlight, *duration/2)
		if err != nil {
			return 0, err
		}
		if result.Rate > fastest {
			best, fastest = pool, result.Rate
		}
		if pool > inFlight {
			break
		}
	}
	return best, nil
}
