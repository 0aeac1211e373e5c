package checkpoint

import (
	bolt "go.etcd.io/bbolt"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// ReadOrg reads one version of the organisation. Its Version is 0 if the checkpoint has no such version.
func (s *Store) ReadOrg(version int) (org *state.Org, err error) {
	err = s.runReadTx(func(tx *bolt.Tx) error {
		org, err = readOrg(tx, version)
		return err
	})
	return org, err
}

// ReadOrgVersion is ReadOrg without the files.
func (s *Store) ReadOrgVersion(version int) (orgVersion schemas.OrgVersion, err error) {
	err = s.runReadTx(func(tx *bolt.Tx) error {
		return decodeRecord(tx.Bucket(orgBucket).Get(encodeUint64(uint64(version))), &orgVersion)
	})
	return orgVersion, err
}

func readOrg(tx *bolt.Tx, version int) (*state.Org, error) {
	org, key := new(state.Org), encodeUint64(uint64(version))
	if err := decodeRecord(tx.Bucket(orgBucket).Get(key), &org.OrgVersion); err != nil {
		return nil, err
	}
	return org, decodeRecord(tx.Bucket(filesBucket).Get(key), &org.Files)
}
