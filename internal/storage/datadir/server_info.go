package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/devir-dev/devir/client"
)

// ServerInfo is the content of server.json: the addresses of the directory's server.
type ServerInfo struct {
	NATSURL string `json:"nats_url"`
	HTTPURL string `json:"http_url,omitzero"`
	// Replicas is the number of external NATS servers, or 0 if the server is embedded.
	Replicas int `json:"replicas,omitzero"`
}

// ReadServerFile reads server.json.
func (d *Dir) ReadServerFile() (info ServerInfo, err error) {
	err = d.readJSON(serverFile, &info)
	if errors.Is(err, fs.ErrNotExist) {
		return info, fmt.Errorf("no server is running on %s: start `devir up --data %[1]s`, and wait until it is ready", d.Path)
	}
	return info, err
}

// WriteServerFile replaces server.json.
func (d *Dir) WriteServerFile(info ServerInfo) error {
	data, err := marshalIndented(info)
	if err != nil {
		return err
	}
	return d.WriteFile(serverFile, data)
}

// RemoveServerFile removes server.json, if it exists.
func (d *Dir) RemoveServerFile() error { return d.removeFile(serverFile) }

func (d *Dir) removeFile(name string) error {
	if err := os.Remove(d.FilePath(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// SaveCA copies pemFile into d, for clients that connect through d. If pemFile is "", it removes the copy.
func (d *Dir) SaveCA(pemFile string) error {
	if pemFile == "" {
		return d.removeFile(caFile)
	}
	data, err := os.ReadFile(pemFile)
	if err != nil {
		return err
	}
	return d.WriteFile(caFile, data)
}

// CAPath returns the path of the file that SaveCA wrote, or "" if there is none.
func (d *Dir) CAPath() string {
	if !d.HasFile(caFile) {
		return ""
	}
	return d.FilePath(caFile)
}

// LoadOperatorConfig configures a client to act as the operator of the directory at path.
func LoadOperatorConfig(path string) (client.Config, error) {
	d, err := Open(path)
	if err != nil {
		return client.Config{}, err
	}
	if d.Secrets.Operator == "" {
		return client.Config{}, fmt.Errorf("%s has only one service's credential: use the directory that `devir setup` was given", d.Path)
	}
	server, err := d.ReadServerFile()
	return client.Config{URL: server.NATSURL, Token: d.Secrets.OperatorToken(), CA: d.CAPath()}, err
}
