package auditwriter

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/devir-dev/devir/internal/storage/datadir"
)

// maxIssuedSizes is the number of sizes that IssuedSizes keeps.
const maxIssuedSizes = 64

// IssuedSizes stores the sizes of the latest signed checkpoints, so that exports of one delegation prove that they extend them.
// Its file has one decimal size per line, in ascending order. It is safe for concurrent use.
type IssuedSizes struct {
	dir *datadir.Dir
	mu  sync.Mutex
}

// NewIssuedSizes returns the IssuedSizes in dir.
func NewIssuedSizes(dir *datadir.Dir) *IssuedSizes { return &IssuedSizes{dir: dir} }

// Record adds size, and drops the smallest size beyond maxIssuedSizes.
func (s *IssuedSizes) Record(size int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	sizes, err := s.readSizes()
	if err != nil || slices.Contains(sizes, size) {
		return err
	}
	sizes = slices.Sorted(slices.Values(append(sizes, size)))
	var text []byte
	for _, size := range sizes[max(0, len(sizes)-maxIssuedSizes):] {
		text = fmt.Appendln(text, size)
	}
	return s.dir.WriteFile(datadir.IssuedSizesFile, text)
}

func (s *IssuedSizes) readSizes() (sizes []int64, err error) {
	path := s.dir.FilePath(datadir.IssuedSizesFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for line := range strings.FieldsSeq(string(text)) {
		size, err := strconv.ParseInt(line, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%s is damaged, and can be deleted: %w", path, err)
		}
		sizes = append(sizes, size)
	}
	return sizes, err
}
