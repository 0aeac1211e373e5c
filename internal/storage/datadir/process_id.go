package datadir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
)

const processIDLength = 10

var processIDPattern = regexp.MustCompile(`^[A-Z2-7]+$`)

// LoadProcessID returns the random id of the files of processName in d, which it creates on the first call.
func (d *Dir) LoadProcessID(processName string) (string, error) {
	name := "process-" + processName + ".id"
	data, err := os.ReadFile(d.FilePath(name))
	if errors.Is(err, fs.ErrNotExist) {
		id := rand.Text()[:processIDLength]
		return id, d.WriteFile(name, fmt.Appendln(nil, id))
	}
	id := strings.TrimSpace(string(data))
	if err == nil && !processIDPattern.MatchString(id) {
		return "", fmt.Errorf("%s does not hold a process id: delete it, and deregister the old id with `devir status processes`", d.FilePath(name))
	}
	return id, err
}
