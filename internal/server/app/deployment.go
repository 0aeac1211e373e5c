package app

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/auditwriter"
)

// DeploymentPlan describes a deployment on external NATS servers.
type DeploymentPlan struct {
	DataDir string
	// Listen has one address for each node: one for a single server, or three or five for a cluster.
	Listen []string
	// RouteListen has, for a cluster, each node's address for routes from the other nodes.
	RouteListen []string
	TLS         natsserver.TLS
}

// DeploymentLayout lists the files that WriteDeployment wrote.
type DeploymentLayout struct {
	DataDir string `json:"data"`
	NATSURL string `json:"nats_url"`
	// NATSConfigs has one file for each node.
	NATSConfigs []string `json:"nats_configs"`
	// ServiceDirs has, for each service, a data directory with only that service's credential.
	ServiceDirs map[schemas.Service]string `json:"parts"`
}

// WriteDeployment writes the NATS servers' configuration files and a data directory for each
// service. If plan.DataDir already exists, its secrets and data are kept.
func WriteDeployment(plan DeploymentPlan) (DeploymentLayout, error) {
	dir, err := datadir.Create(plan.DataDir)
	if err != nil {
		return DeploymentLayout{}, err
	}
	// The services' directories get a copy of the format file, which must not downgrade them.
	err = dir.UpgradeFormat()
	if err != nil {
		return DeploymentLayout{}, err
	}
	layout := DeploymentLayout{DataDir: dir.Path, ServiceDirs: map[schemas.Service]string{}}
	urls := make([]string, len(plan.Listen))
	for i, listen := range plan.Listen {
		if urls[i], err = plan.TLS.BuildURL("nats", "tls", listen); err != nil {
			return layout, err
		}
		fileName, serverConfig := plan.newServerConfig(dir, i)
		config, err := natsserver.RenderConfig(dir.Secrets, serverConfig)
		if err != nil {
			return layout, err
		}
		if err := dir.WriteFile(fileName, []byte(config)); err != nil {
			return layout, err
		}
		layout.NATSConfigs = append(layout.NATSConfigs, dir.FilePath(fileName))
	}
	layout.NATSURL = strings.Join(urls, ",")
	_, err = auditwriter.OpenKeyStore(dir)
	err = errors.Join(err, dir.SaveCA(plan.TLS.TrustedCAPath()), dir.WriteServerFile(datadir.ServerInfo{NATSURL: layout.NATSURL, Replicas: len(urls)}))
	if err != nil {
		return layout, err
	}
	return layout, writeServiceDirs(dir, layout)
}

// newServerConfig returns the configuration of the node at index i of p.Listen.
func (p DeploymentPlan) newServerConfig(dir *datadir.Dir, i int) (fileName string, config natsserver.ServerConfig) {
	config = natsserver.ServerConfig{Listen: p.Listen[i], StoreDir: dir.Path, TLS: p.TLS}
	if len(p.Listen) == 1 {
		return "nats-server.conf", config
	}
	config.NodeName = fmt.Sprintf("nats-%d", i+1)
	config.StoreDir, config.RouteListen, config.Routes = dir.FilePath(config.NodeName), p.RouteListen[i], slices.Delete(slices.Clone(p.RouteListen), i, i+1)
	return config.NodeName + ".conf", config
}

func writeServiceDirs(dir *datadir.Dir, layout DeploymentLayout) error {
	for _, service := range schemas.Services {
		serviceDir, err := dir.WriteServiceDir(service)
		if err != nil {
			return err
		}
		layout.ServiceDirs[service] = serviceDir.Path
		// An existing key may be newer than the one in dir, after a rotation.
		if service == schemas.AuditWriter && !serviceDir.HasFile(datadir.TrailKeyFile) {
			if err := dir.CopyFilesTo(serviceDir, datadir.TrailKeyFile); err != nil {
				return err
			}
		}
	}
	return nil
}
