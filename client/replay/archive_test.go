package replay

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"testing"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/testing/expect"
)

func TestFileArchiveFindsNewestValueAmongCollisions(t *testing.T) {
	const bucketCount, keyCount = 2, 30
	archive, err := newFileArchive(bucketCount)
	expect.NoError(t, err)
	for version := range 2 {
		delta := state.NewDelta()
		for i := range keyCount {
			delta.Receipts[strconv.Itoa(i)] = &state.Receipt{Number: version*keyCount + i}
		}
		expect.NoError(t, archive.saveDelta(delta))
	}

	for i := range keyCount {
		receipt, err := archive.GetReceipt(strconv.Itoa(i))
		expect.NoError(t, err)
		expect.Equal(t, "receipt number", receipt.Number, keyCount+i)
	}
	for _, command := range []string{"", "100", "a key that is longer than any record in the file"} {
		receipt, err := archive.GetReceipt(command)
		expect.NoError(t, err)
		expect.Equal(t, "receipt of "+strconv.Quote(command), receipt, nil)
	}
	delegation, err := archive.GetClosed("1")
	expect.NoError(t, err)
	expect.Equal(t, "delegation with a receipt's id", delegation, nil)

	archive.removeFile()
	_, err = os.Stat(archive.file.Name())
	expect.Equal(t, "file is removed", errors.Is(err, fs.ErrNotExist), true)
}
