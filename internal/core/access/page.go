package access

import (
	"cmp"

	"github.com/devir-dev/devir/internal/core/query"
	"github.com/devir-dev/devir/schemas"
)

// Page holds the items of a list that fit in one reply. It marshals as a JSON array.
type Page struct {
	items          []byte
	remainingCount int
	err            error
}

// NewPage returns an empty Page for p.Limit items, and p.After parsed.
func NewPage(p schemas.Page) (*Page, query.Cursor, error) {
	if p.Limit < 0 || p.Limit > schemas.MaxPageSize {
		return nil, query.Cursor{}, schemas.Errorf(schemas.CodeBadRequest, "limit must be from 1 to %d.", schemas.MaxPageSize)
	}
	after, err := query.ParseCursor(p.After)
	return &Page{remainingCount: cmp.Or(p.Limit, schemas.DefaultPageSize)}, after, err
}

// Add appends item unless the page would exceed schemas.MaxReplyBytes. It reports whether another item may be added.
func (p *Page) Add[T any](item T) bool {
	data, err := schemas.Marshal(item)
	p.err = err
	if err != nil || len(p.items) > 0 && len(p.items)+len(data) > schemas.MaxReplyBytes {
		return false
	}
	if len(p.items) > 0 {
		p.items = append(p.items, ',')
	}
	p.items = append(p.items, data...)
	p.remainingCount--
	return p.remainingCount > 0
}

// IsEmpty reports whether nothing has been added.
func (p *Page) IsEmpty() bool { return len(p.items) == 0 }

// MarshalJSON implements json.Marshaler.
func (p *Page) MarshalJSON() ([]byte, error) {
	return append(append([]byte{'['}, p.items...), ']'), p.err
}
