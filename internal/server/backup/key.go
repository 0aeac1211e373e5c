package backup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/storage/trail"
	"github.com/devir-dev/devir/schemas"
)

// readCurrentKey returns the content of dir's signing key file. It fails if a server restored with
// that file could not sign: the file is missing or damaged, or one of handovers has retired its key.
func readCurrentKey(dir *datadir.Dir, handovers []schemas.KeyHandover) ([]byte, error) {
	const recoveryHint = "On a cluster, give --data the directory of the leading audit-writer. If the key is lost, run `devir audit key --rotate`"
	path := dir.FilePath(datadir.TrailKeyFile)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the signing key %s is missing. %s", path, recoveryHint)
	}
	if err != nil {
		return nil, err
	}
	signer, err := trail.ParseKeyFile(content)
	if err != nil {
		return nil, fmt.Errorf("the signing key %s is damaged: replace that file with the one in an earlier backup", path)
	}
	if slices.ContainsFunc(handovers, func(h schemas.KeyHandover) bool { return h.Old == signer.Public.Key }) {
		return nil, fmt.Errorf("the signing key %s has been retired. %s", path, recoveryHint)
	}
	return content, nil
}
