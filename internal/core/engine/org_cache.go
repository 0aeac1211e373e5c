package engine

import (
	"slices"
	"sync"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
)

// orgCacheSize covers the current version, one that is being applied, and the one that a rollback restores.
const orgCacheSize = 3

// OrgCache caches compiled organisations by the digest of their files.
// The zero value is ready, and it is safe for concurrent use.
type OrgCache struct {
	mu sync.Mutex
	// entries is kept with the most recently used first.
	entries []orgCacheEntry
}

type orgCacheEntry struct {
	digest string
	org    *policy.Organisation
}

// Put caches org, which the caller has compiled from the files with that digest.
func (c *OrgCache) Put(digest string, org *policy.Organisation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.findAndPromote(digest) == nil {
		c.entries = slices.Insert(c.entries[:min(len(c.entries), orgCacheSize-1)], 0, orgCacheEntry{digest, org})
	}
}

// GetOrCompile returns the cached compilation of files, or compiles and caches them.
func (c *OrgCache) GetOrCompile(files *state.Org) (*policy.Organisation, error) {
	c.mu.Lock()
	org := c.findAndPromote(files.Digest)
	c.mu.Unlock()
	if org != nil {
		return org, nil
	}
	org, err := policy.CompileStored(files.Files)
	if err != nil {
		return nil, err
	}
	c.Put(files.Digest, org)
	return org, nil
}

func (c *OrgCache) findAndPromote(digest string) *policy.Organisation {
	i := slices.IndexFunc(c.entries, func(entry orgCacheEntry) bool { return entry.digest == digest })
	if i < 0 {
		return nil
	}
	c.entries[0], c.entries[i] = c.entries[i], c.entries[0]
	return c.entries[0].org
}
